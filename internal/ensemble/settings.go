package ensemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"zksh/internal/session"
)

// Settings are values by their keys.
type Settings map[string]string

// Number returns a setting that is a whole number.
func (s Settings) Number(key string) (number int64, known bool) {
	number, err := strconv.ParseInt(s[key], 10, 64)
	return number, err == nil
}

// settingsQuestion is for an answer whose lines have a key, a separator and a value.
func settingsQuestion(word, separator, command string) question[Settings] {
	return question[Settings]{
		words:     []string{word},
		parseText: func(text string) (Settings, error) { return settings(text, separator), nil },
		command:   command,
		parseJSON: parseFlatJSON,
	}
}

// AskSettings returns the settings in effect, under the keys of the word conf, such as maxClientCnxns.
func (s Server) AskSettings(ctx context.Context, config session.Config) (Settings, error) {
	told, err := settingsQuestion("conf", "=", "configuration").ask(ctx, config, &s)
	renamed := Settings{}
	for key, value := range told {
		renamed[camelCase(key)] = value
	}
	return renamed, err
}

// camelCase turns the AdminServer's tick_time into tickTime.
func camelCase(key string) string {
	words := strings.FieldsFunc(key, func(r rune) bool { return r == '_' })
	for i := 1; i < len(words); i++ {
		words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
	}
	return strings.Join(words, "")
}

// LongestSession is how long a session can outlive its client: the highest timeout that a server grants, and one tick.
func (s Survey) LongestSession(ctx context.Context, config session.Config) (time.Duration, error) {
	var longest time.Duration
	for _, server := range s.withStats() {
		told, err := server.AskSettings(ctx, config)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", server.Address, err)
		}
		timeout, hasTimeout := told.Number("maxSessionTimeout")
		tick, hasTick := told.Number("tickTime")
		if !hasTimeout || !hasTick {
			return 0, errors.New(server.Address + " does not tell its maxSessionTimeout")
		}
		longest = max(longest, time.Duration(timeout+tick)*time.Millisecond)
	}
	if longest == 0 {
		return 0, ErrNotServing
	}
	return longest, nil
}

// AskDiskUse returns the bytes of the server's snapshots and logs.
func (s Server) AskDiskUse(ctx context.Context, config session.Config) (int64, error) {
	sizes, err := settingsQuestion("dirs", ":", "dirs").ask(ctx, config, &s)
	if err != nil {
		return 0, err
	}
	snapshots, hasSnapshots := sizes.Number("datadir_size")
	logs, hasLogs := sizes.Number("logdir_size")
	if !hasSnapshots || !hasLogs {
		return 0, errors.New("the answer to dirs has no sizes")
	}
	folders, _ := s.AskSettings(ctx, config) // by default they are one
	if folders["dataDir"] == folders["dataLogDir"] {
		return snapshots, nil
	}
	return snapshots + logs, nil
}

// AskStartup fills in each server's Startup. It needs the AdminServer of ZooKeeper 3.6.
func (s Survey) AskStartup(ctx context.Context, config session.Config) {
	forEach(s.Servers, func(_ int, server *Server) {
		file, fileErr := question[Settings]{command: "initial_configuration", parseJSON: parseFlatJSON}.askAdmin(ctx, config, server)
		properties, propertiesErr := question[Settings]{command: "system_properties", parseJSON: parseFlatJSON}.askAdmin(ctx, config, server)
		server.StartupErr = cmp.Or(fileErr, propertiesErr)
		if server.StartupErr == nil {
			server.Startup = settings(file["initial_configuration"], "=")
			maps.Copy(server.Startup, properties)
		}
	})
}
