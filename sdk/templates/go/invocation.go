package main

import (
	"encoding/json"
	"fmt"
	"io"
)

// Invocation is what cas writes to the program's standard input.
type Invocation struct {
	// Command is the command's name as plugin.toml has it.
	Command string `json:"command"`
	// Text is the rest of the message, and Args is that split at white space.
	Text string   `json:"text"`
	Args []string `json:"args"`
	// Input is what was piped into `cas -p`, or nil.
	Input *string `json:"input"`
	// Active is the selected tab, or nil. There are no tabs without `workspaces = "read"`.
	Active *Tab `json:"active"`
	// Workspaces holds the open tabs, oldest first.
	Workspaces []Tab `json:"workspaces"`
}

// Tab is a copy of an open tab.
type Tab struct {
	ID string `json:"id"`
	// Type is "document", "list" or "code".
	Type    string `json:"type"`
	Title   string `json:"title"`
	Content string `json:"content"`
}

func readInvocation(from io.Reader) (Invocation, error) {
	var invocation Invocation
	if err := json.NewDecoder(from).Decode(&invocation); err != nil {
		return invocation, fmt.Errorf("cannot read the invocation: %w", err)
	}
	return invocation, nil
}
