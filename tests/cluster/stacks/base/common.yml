services:
  root:
    image: postgres
    environment: [ROOT=1, MINE=0]
  base:
    extends: root
    volumes: [./seed:/seed]
  unrelated:
    image: ${NEVER_READ:-x}
