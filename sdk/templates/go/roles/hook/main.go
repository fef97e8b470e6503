// The verdict is a JSON object on the standard output. With no output, the call goes ahead. If the
// exit status is not zero, the call is denied.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
)

// Verdict is what the hook wants done.
type Verdict struct {
	// Deny stops the call, for this reason.
	Deny string `json:"deny,omitempty"`
}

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
	word := invocation.Settings.Word
	if !strings.Contains(invocation.Arguments.Command, word) {
		return nil
	}
	return json.NewEncoder(os.Stdout).Encode(Verdict{Deny: word + " is not allowed"})
}
