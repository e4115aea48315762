package shell

import (
	"github.com/mattn/go-runewidth"

	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/value"
)

// The prompt leaves most of an 80-column line for typing.
const (
	maxNameWidth      = 32
	maxDirectoryWidth = 28
)

// badge is one item between the prompt's brackets.
type badge struct {
	text  string
	style output.Style
}

// prefix is the prompt, such as "[zk1:2181 connected 2 watches 1 lock] /app> ".
func (s *shell) prefix() output.Line {
	var line output.Line
	if s.env.ZkCli {
		return line.Add(output.Normal, s.zkCliPrefix())
	}
	separator := "["
	for _, b := range s.badges() {
		line = line.Add(output.Normal, separator).Add(b.style, b.text)
		separator = " "
	}
	directory := output.Line{}.Add(output.Accent, s.env.Directory()).ClipStart(maxDirectoryWidth)
	return line.Add(output.Normal, "] ").Join(directory).Add(output.Normal, "> ")
}

func (s *shell) badges() []badge {
	connection := s.env.Connection()
	if connection.Files != nil {
		return append(fileBadges(connection), lockBadges(connection)...)
	}
	status := connection.Session.Status()
	name := connection.Name
	config := connection.Session.Config()
	if !connection.FromProfile && status.Server != "" {
		name = status.Server + config.Address.Chroot // of a host list, the one in use
	}
	badges := []badge{
		{runewidth.Truncate(value.Escape(name), maxNameWidth, "…"), connection.NameStyle},
		{status.State.String(), stateStyle(status.State)},
	}
	if config.NoWrite {
		badges = append(badges, badge{"no-write", output.Caution})
	}
	if count := connection.Watches.Count(); count > 0 {
		badges = append(badges, badge{output.Count(count, "watch", "watches"), output.Normal})
		if s.env.WatchesMuted.Load() {
			badges = append(badges, badge{"muted", output.Caution})
		}
	}
	badges = append(badges, lockBadges(connection)...)
	if txn := s.env.Txn; txn != nil {
		badges = append(badges, badge{"txn " + output.Count(len(txn.Steps), "step", "steps"), output.Caution})
	}
	return badges
}

func stateStyle(state session.State) output.Style {
	switch state {
	case session.Connected, session.Reconnected:
		return output.Good
	case session.Lost, session.Closed:
		return output.Bad
	}
	return output.Caution
}
