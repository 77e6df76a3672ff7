package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/dimload/dimload/internal/cli/display"
)

// consent is how undo and erase ask before they write.
type consent struct {
	yes, json bool
	// refusal says why the answer was no.
	refusal error
}

func (c *consent) add(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask first")
	cmd.Flags().BoolVar(&c.json, "json", false, "print the result as one line of JSON")
}

// ask shows what is about to happen, and reports whether to go on.
func (a *app) ask(ctx context.Context, c *consent, question string, preview func(*display.Stream)) bool {
	if c.yes {
		return true
	}
	preview(a.stderr)
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		c.refusal = errors.New("nothing was changed, as there is no terminal to ask on; add --yes to go ahead")
		return false
	}
	a.stderr.Printf("%s [y/N] ", question)
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		if answer == "y" || answer == "yes" {
			return true
		}
	case <-ctx.Done():
		a.stderr.Printf("\n")
	}
	c.refusal = errors.New("cancelled; nothing was changed")
	return false
}

// failed reports a failure of undo or erase.
func (a *app) failed(ctx context.Context, c *consent, name string, err error) error {
	if reported := a.reportFailure(ctx, name, err); c.json {
		_ = a.stdout.JSON(struct {
			Dimension string `json:"dimension"`
			failure
		}{name, reported})
	}
	return statusOf(err)
}
