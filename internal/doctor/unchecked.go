package doctor

import (
	"errors"
	"strings"

	"zksh/internal/ensemble"
	"zksh/internal/znode"
)

// Unchecked is a check that could not be made.
type Unchecked struct {
	Code   string `json:"unchecked"`
	Reason string `json:"reason"`
	// Partial means that it was made on a part of the tree.
	Partial bool `json:"partial,omitempty"`
}

func (u Unchecked) Error() string { return u.Reason }

// reason is why a check could not be made, in whole sentences.
func reason(text string) error { return Unchecked{Reason: text} }

// partial is a reason for a check that was made on a part of the tree.
func partial(text string) error { return Unchecked{Reason: text, Partial: true} }

// uncheckedBy spells an error with what would allow the check.
func uncheckedBy(code string, err error) Unchecked {
	if spelled, ok := err.(Unchecked); ok {
		spelled.Code = code
		return spelled
	}
	// Several servers that fail usually do so for one reason.
	first, _, _ := strings.Cut(err.Error(), "\n")
	advice := ensemble.Advice(err)
	if errors.Is(err, znode.NoAuth) {
		advice = "Log in as a user who may read it."
	}
	return Unchecked{Code: code, Reason: strings.TrimSpace(strings.TrimSuffix(first, ".") + ". " + advice)}
}
