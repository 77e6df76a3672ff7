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

// consent is how a command that changes history asks before it writes.
type consent struct {
	yes, dryRun, json bool
	// refusal says why the answer was no.
	refusal error
}

func (c *consent) add(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask first")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show what it would do, and write nothing")
	cmd.Flags().BoolVar(&c.json, "json", false, "print one line of JSON per dimension")
}

// ask shows what is about to happen, and reports whether to go on.
func (a *app) ask(ctx context.Context, c *consent, question string, preview func(*display.Stream)) bool {
	switch {
	case c.dryRun && c.json:
		return false
	case c.dryRun:
		preview(a.stdout)
		a.stdout.Printf("Nothing was written.\n")
		return false
	case c.yes:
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

// failed reports the failure of a command that asks. The name is empty if the error is not about one dimension.
func (a *app) failed(ctx context.Context, c *consent, name string, err error) error {
	if reported := a.reportFailure(ctx, name, err); c.json {
		_ = a.stdout.JSON(struct {
			Dimension string `json:"dimension,omitempty"`
			failure
		}{name, reported})
	}
	return statusOf(err)
}
