// The reply is the standard output, as Markdown. If the exit status is not zero, the standard
// error is the error.
package main

import (
	"errors"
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
	text := invocation.Text
	if text == "" {
		if invocation.Active == nil {
			return errors.New("no tab is open")
		}
		text = invocation.Active.Content
	}
	_, err = fmt.Print(strings.ToUpper(text))
	return err
}
