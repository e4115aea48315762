// Command zksh is a shell for ZooKeeper.
package main

import (
	"os"

	"zksh/shell"
)

func main() {
	os.Exit(shell.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
