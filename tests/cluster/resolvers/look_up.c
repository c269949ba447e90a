/* Prints the addresses of each name, or the name of each address, as the C library finds them. */
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>

static void print_name(const struct sockaddr *address, socklen_t size, int flags)
{
	char name[256];
	if (getnameinfo(address, size, name, sizeof(name), NULL, 0, flags) == 0)
		printf(" %s", name);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		struct sockaddr_in address = { AF_INET };
		struct addrinfo *found, hints = { .ai_socktype = SOCK_STREAM };
		printf("%s", argv[i]);
		if (inet_pton(AF_INET, argv[i], &address.sin_addr) == 1) {
			print_name((struct sockaddr *)&address, sizeof(address), NI_NAMEREQD);
		} else if (getaddrinfo(argv[i], NULL, &hints, &found) == 0) {
			for (const struct addrinfo *each = found; each; each = each->ai_next)
				print_name(each->ai_addr, each->ai_addrlen, NI_NUMERICHOST);
			freeaddrinfo(found);
		}
		printf("\n");
	}
	return 0;
}
