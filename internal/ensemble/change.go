package ensemble

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"zksh/internal/bounded"
	"zksh/internal/localfile"
)

// maxListFile is far above any real membership, and below what a server takes in one request.
const maxListFile = 512 << 10

// ServerList checks servers that commas or line ends separate, and returns them as reconfig sends them.
// The server itself would let the last of two equal ids win, and so drop a member.
func ServerList(text string) (string, error) {
	listEntry := regexp.MustCompile(`^(?i:(server|group|weight)\.)?([0-9]{1,18})\s*=\s*([^\s=]+)$`)
	var entries []string
	seen := map[string]bool{}
	servers := 0
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		entry = strings.TrimSpace(entry)
		name, _, _ := strings.Cut(entry, "=")
		if entry == "" || strings.EqualFold(strings.TrimSpace(name), "version") {
			continue // the leader assigns the version
		}
		parts := listEntry.FindStringSubmatch(entry)
		if parts == nil {
			return "", fmt.Errorf("%.60q does not have the form server.ID=HOST:PORT:PORT;PORT", entry)
		}
		kind := strings.ToLower(parts[1])
		if kind == "" || kind == "server" {
			kind = "server"
			servers++
		}
		id, _ := strconv.ParseInt(parts[2], 10, 64) // 18 digits fit
		key := fmt.Sprintf("%s.%d", kind, id)
		if seen[key] {
			return "", fmt.Errorf("%s is given twice", key)
		}
		seen[key] = true
		entries = append(entries, key+"="+parts[3])
	}
	if servers == 0 {
		return "", errors.New("the list names no server")
	}
	return strings.Join(entries, ","), nil
}

// ReadServerList is ServerList for a file such as zoo.cfg.dynamic, which may have comments.
func ReadServerList(ctx context.Context, name string) (string, error) {
	file, err := localfile.Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	content, err := bounded.ReadAll(decoded, maxListFile)
	if errors.Is(err, bounded.ErrTooLarge) {
		return "", fmt.Errorf("%s is over the limit of %d KiB", name, maxListFile>>10)
	}
	if err != nil {
		return "", err
	}
	var lines []string
	for line := range strings.FieldsFuncSeq(string(content), func(r rune) bool { return r == '\r' || r == '\n' }) {
		line = strings.TrimSpace(line)
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "!") {
			lines = append(lines, strings.ReplaceAll(line, `\:`, ":")) // as Java's Properties.store writes a colon
		}
	}
	list, err := ServerList(strings.Join(lines, "\n"))
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return list, nil
}

// IDList checks server ids that commas separate, and returns them as reconfig sends them.
func IDList(text string) (string, error) {
	var ids []string
	for entry := range strings.SplitSeq(text, ",") {
		id, err := strconv.ParseUint(strings.TrimSpace(entry), 10, 63)
		if err != nil {
			return "", fmt.Errorf("%.60q is not a server's number", entry)
		}
		ids = append(ids, strconv.FormatUint(id, 10))
	}
	return strings.Join(ids, ","), nil
}
