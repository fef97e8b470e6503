// The model reads the standard output. If the exit status is not zero, it reads the standard error.
package main

import (
	"fmt"
	"os"
	"strings"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	invocation, err := readInvocation(os.Stdin)
	if err != nil {
		return err
	}
	_, err = fmt.Printf("%d words", len(strings.Fields(invocation.Arguments.Text)))
	return err
}
