package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/taskagent/task-agent/blackboard"
	"github.com/taskagent/task-agent/brain/replay"
	"github.com/taskagent/task-agent/web/client"
)

// sessionsCommand holds what the subcommands of `sessions` share.
type sessionsCommand struct {
	asJSON  bool
	limit   int
	out     io.Writer
	service *client.Client
}

func init() {
	s := &sessionsCommand{out: os.Stdout}
	command := newGroup("sessions", "List, account for, export and delete the sessions of a running service")
	command.PersistentFlags().BoolVar(&s.asJSON, "json", false, "write JSON")
	list := s.subcommand("list", "List sessions, newest first", cobra.NoArgs, s.list)
	list.Flags().IntVarP(&s.limit, "limit", "n", 50, "the most sessions to list; 0 lists all")
	command.AddCommand(list,
		s.subcommand("show ID", "Show each intent's model calls and attempts", cobra.ExactArgs(1), s.show),
		s.subcommand("export ID", "Write a replay file, or with --json the journal, a record a line", cobra.ExactArgs(1), s.export),
		s.subcommand("delete ID...", "Stop and erase sessions", cobra.MinimumNArgs(1), s.erase))
	register(command)
}

func (s *sessionsCommand) subcommand(use, short string, args cobra.PositionalArgs, run func(context.Context, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(command *cobra.Command, ids []string) error {
		cfg, err := loadConfig()
		if err != nil {
			return err
		}
		if s.service, _, err = connect(command.Context(), cfg); err != nil {
			return err
		}
		// All ids are checked first, so that a mistyped one deletes nothing.
		for _, id := range ids {
			if err := s.mustExist(command.Context(), id); err != nil {
				return err
			}
		}
		return run(command.Context(), ids)
	}}
}

// mustExist is needed because the service reads an unknown session as an empty one.
func (s *sessionsCommand) mustExist(ctx context.Context, id string) error {
	if err := blackboard.CheckSessionID(id); err != nil {
		return err
	}
	page, err := s.service.Session(id).Journal(ctx, client.Cursor{}, 1)
	if err == nil && page.Last == 0 {
		return fmt.Errorf("there is no session %q; `task-agent sessions list` names them", id)
	}
	return err
}

func (s *sessionsCommand) writeJSON(value any) error {
	encoder := json.NewEncoder(s.out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func (s *sessionsCommand) list(ctx context.Context, _ []string) error {
	if s.limit < 0 {
		return errors.New("--limit must not be negative")
	}
	listings := []client.Listing{}
	for before := 0.0; s.limit == 0 || len(listings) <= s.limit; before = listings[len(listings)-1].UpdatedAt {
		page, err := s.service.Sessions(ctx, before, 0)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		listings = append(listings, page...)
	}
	if s.limit > 0 && len(listings) > s.limit {
		listings = listings[:s.limit]
		defer fmt.Fprintln(os.Stderr, "There are more sessions; --limit 0 lists all.")
	}
	if s.asJSON {
		return s.writeJSON(map[string]any{"sessions": listings})
	}
	return writeListings(s.out, listings)
}

func (s *sessionsCommand) show(ctx context.Context, ids []string) error {
	account, err := s.service.Session(ids[0]).Ledger(ctx)
	if err != nil {
		return err
	}
	if s.asJSON {
		return s.writeJSON(account)
	}
	return writeLedger(s.out, account)
}

func (s *sessionsCommand) export(ctx context.Context, ids []string) error {
	pages := s.service.Session(ids[0]).JournalPages(ctx)
	if !s.asJSON {
		return replay.Export(s.out, pages)
	}
	for after := int64(0); ; {
		records, err := pages(after)
		if len(records) == 0 {
			return err
		}
		for _, record := range records {
			if _, err := fmt.Fprintf(s.out, "%s\n", record); err != nil {
				return err
			}
		}
		after += int64(len(records))
	}
}

func (s *sessionsCommand) erase(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if err := s.service.Session(id).Delete(ctx); err != nil {
			return fmt.Errorf("delete %s: %w", id, err)
		}
		if !s.asJSON {
			fmt.Fprintln(s.out, "Deleted", id)
		}
	}
	if s.asJSON {
		return s.writeJSON(map[string]any{"deleted": ids})
	}
	return nil
}
