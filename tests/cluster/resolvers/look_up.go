// Prints the addresses of each name, or the name of each address, as Go's own resolver finds them.
package main

import (
	"fmt"
	"net"
	"os"
	"strings"
)

func main() {
	for _, asked := range os.Args[1:] {
		lookUp := net.LookupHost
		if net.ParseIP(asked) != nil {
			lookUp = net.LookupAddr
		}
		found, _ := lookUp(asked)
		fmt.Println(asked, strings.TrimSuffix(strings.Join(found, " "), "."))
	}
}
