package main

import (
	"encoding/json"
	"fmt"
	"io"
)

// Invocation is the call that cas writes to the program's standard input.
type Invocation struct {
	// Tool is the tool's name as plugin.toml has it.
	Tool      string    `json:"tool"`
	Arguments Arguments `json:"arguments"`
}

// Arguments match the tool's parameters in plugin.toml.
type Arguments struct {
	Text string `json:"text"`
}

func readInvocation(from io.Reader) (Invocation, error) {
	var invocation Invocation
	if err := json.NewDecoder(from).Decode(&invocation); err != nil {
		return invocation, fmt.Errorf("cannot read the invocation: %w", err)
	}
	return invocation, nil
}
