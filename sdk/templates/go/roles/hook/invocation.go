package main

import (
	"encoding/json"
	"fmt"
	"io"
)

// Invocation is the event that cas writes to the program's standard input. Each event has fields of
// its own, and these are those of "tool-call".
type Invocation struct {
	Event     string    `json:"event"`
	Tool      string    `json:"tool"`
	Arguments Arguments `json:"arguments"`
	Settings  Settings  `json:"settings"`
}

// Arguments are those of the tool "bash".
type Arguments struct {
	Command string `json:"command"`
}

// Settings holds the values of the [[settings]] in plugin.toml.
type Settings struct {
	Word string `json:"word"`
}

func readInvocation(from io.Reader) (Invocation, error) {
	var invocation Invocation
	if err := json.NewDecoder(from).Decode(&invocation); err != nil {
		return invocation, fmt.Errorf("cannot read the invocation: %w", err)
	}
	return invocation, nil
}
