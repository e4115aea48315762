package commands

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"zksh/internal/acl"
	"zksh/internal/command"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// The hints in this file need the server or the request, which command.Explain does not have.

// denialTimeout bounds the requests that explain a denial, so that they do not hold up the error.
const denialTimeout = 5 * time.Second

// explainDenial adds to a denial the identities that the server knows us by. It passes any other error on.
func explainDenial(ctx context.Context, call *command.Call, err error) error {
	denial, ok := errors.AsType[*znode.Error](err)
	if !ok || denial.Code != znode.NoAuth || call.Connection().Files != nil || errors.Is(err, errDenialExplained) {
		return err
	}
	failure := command.Explain(err)
	us := describeUs(ctx, call, denial)
	if endsWithCommand := failure.Hint != "" && !strings.HasSuffix(failure.Hint, "."); endsWithCommand {
		failure.Hint = us + " " + failure.Hint // so that the command can still be copied
	} else {
		failure.Hint = strings.TrimSpace(failure.Hint + " " + us)
	}
	return withoutIdentities(failure)
}

var errDenialExplained = errors.New("the denial needs no word of this session's identities")

// withoutIdentities keeps explainDenial from adding to an error.
func withoutIdentities(err error) error {
	failure := command.Explain(err)
	failure.Cause = errors.Join(failure.Cause, errDenialExplained)
	return failure
}

func describeUs(ctx context.Context, call *command.Call, denial *znode.Error) string {
	ctx, cancel := context.WithTimeout(ctx, denialTimeout)
	defer cancel()
	opening := "The server knows us as "
	identities, unknown := call.Session().WhoAmI(ctx)
	if unknown != nil {
		identities = call.Session().Presented()
		opening = "We logged in as "
	}
	if len(identities) == 0 {
		return "We have given no credentials."
	}
	var names, schemes []string
	for _, identity := range identities {
		names = append(names, identity.Scheme+":"+identity.User)
		schemes = append(schemes, identity.Scheme)
	}
	slices.Sort(names)
	hint := opening + strings.Join(names, ", ") + "."
	if slices.Contains(schemes, "digest") && !slices.Contains(schemes, "sasl") {
		hint += adviseOnDigest(ctx, call, denial)
	}
	return hint
}

// adviseOnDigest is for a common mix-up: SASL's DIGEST-MD5 and the digest scheme share a name and nothing else.
func adviseOnDigest(ctx context.Context, call *command.Call, denial *znode.Error) string {
	path := denial.Path
	if denial.Cause == znode.ErrParentDecides {
		path = zpath.Parent(path)
	}
	if zpath.Validate(path) != nil {
		return ""
	}
	node, err := call.Session().Read(ctx, znode.ReadACL, path)
	if errors.Is(err, znode.NoAuth) {
		return " The password may be wrong, or the ACL may be a sasl one, which needs --jaas."
	}
	if i := slices.IndexFunc(node.ACL, func(entry znode.ACL) bool { return entry.Scheme == "sasl" }); i >= 0 {
		return " The ACL of " + path + " names sasl:" + node.ACL[i].ID + ", which no digest credential matches: log in with --jaas."
	}
	return ""
}

// explainInvalidACL adds the likely reasons to a server's bare refusal. It passes any other error on.
func explainInvalidACL(err error, list []znode.ACL) error {
	if !errors.Is(err, znode.InvalidACL) {
		return err
	}
	var reasons []string
	for _, entry := range list {
		if reason := acl.Objection(entry); reason != "" && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return command.WithHint(err, strings.Join(reasons, " "))
}
