package sasl

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/krberror"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"zksh/internal/await"
	"zksh/internal/session"
	"zksh/internal/znode"
)

// Kerberos logs in with a ticket, from a ticket cache or else by a keytab. It must not be copied.
type Kerberos struct {
	// Realms is the krb5.conf.
	Realms *config.Config
	// Principal is needed with a keytab. With a cache it may be empty.
	Principal           string
	Keytab, TicketCache string // files; either may be empty

	// ServerPrincipal, if set, is used for every server. Otherwise a server's principal is Service/HOST.
	ServerPrincipal string
	Service         string
	// ServerRealm may be empty: see serverRealms.
	ServerRealm string
	// HostRealms is the [domain_realm] section, with its keys in lower case.
	HostRealms map[string]string
	// Canonicalize takes HOST from a reverse lookup of the server's address.
	Canonicalize bool

	mu sync.Mutex
	// client keeps its tickets, so that reconnecting does not depend on the KDC.
	client *client.Client
}

// Name implements session.Mechanism.
func (k *Kerberos) Name() string {
	if k.Principal != "" {
		return k.Principal
	}
	cache, err := readCache(k.TicketCache)
	if err != nil {
		return "the owner of " + k.TicketCache
	}
	return cache.GetClientPrincipalName().PrincipalNameString() + "@" + cache.GetClientRealm()
}

// serviceTicket authenticates us to one server.
type serviceTicket struct {
	messages.Ticket
	key   types.EncryptionKey
	owner types.PrincipalName
	realm string // the owner's
}

// LogIn implements session.Mechanism.
func (k *Kerberos) LogIn(ctx context.Context, host string, exchange func([]byte) ([]byte, error)) error {
	server := k.serverPrincipal(ctx, host)
	ticket, err := await.Call(ctx, func() (serviceTicket, error) { return k.ticketFor(server) })
	if ctx.Err() != nil {
		return fmt.Errorf("asking the KDC for a ticket: %w", context.Cause(ctx))
	}
	if err != nil {
		return err
	}
	err = ticket.authenticate(exchange)
	if errors.Is(err, errNoOffer) || errors.Is(err, znode.AuthFailed) {
		// Unlike a wrong password, a refused ticket cannot lock an account, so the other servers may be tried.
		k.discardTickets()
		return session.Refuse(fmt.Errorf("it refused our Kerberos ticket for %s: it has no Kerberos, another principal or key, or the clocks differ", server))
	}
	return err
}

func (k *Kerberos) serverPrincipal(ctx context.Context, host string) string {
	if k.ServerPrincipal != "" {
		return k.ServerPrincipal
	}
	name, _, _ := net.SplitHostPort(host)
	if k.Canonicalize {
		// As in Java, the name stays as it is if a lookup fails.
		if addresses, _ := net.DefaultResolver.LookupHost(ctx, name); len(addresses) > 0 {
			if names, _ := net.DefaultResolver.LookupAddr(ctx, addresses[0]); len(names) > 0 {
				name = strings.TrimSuffix(names[0], ".")
			}
		}
	}
	return k.Service + "/" + strings.ToLower(name)
}

func (k *Kerberos) discardTickets() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.dropClient()
}

func (k *Kerberos) dropClient() {
	if k.client != nil {
		k.client.Destroy()
		k.client = nil
	}
}

func (k *Kerberos) ticketFor(server string) (serviceTicket, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.client != nil {
		if ticket, err := k.requestTicket(server); err == nil || unreachable(err) {
			return ticket, explainKDC(err)
		}
		k.dropClient() // kinit may have put a fresh ticket in the cache
	}
	var err error
	if k.client, err = k.newClient(); err != nil {
		return serviceTicket{}, err
	}
	ticket, err := k.requestTicket(server)
	return ticket, explainKDC(err)
}

func unreachable(err error) bool {
	failure, ok := errors.AsType[krberror.Krberror](err)
	return ok && failure.RootCause == krberror.NetworkingError
}

// explainKDC classifies a failure to get a ticket. Only a KDC that does not answer is worth another try.
func explainKDC(err error) error {
	switch {
	case err == nil:
		return nil
	case unreachable(err):
		return fmt.Errorf("the KDC does not answer (%s)", rootCause(err))
	}
	return session.Refuse(err)
}

// rootCause returns the last part of the library's error message, without the steps that led to it.
func rootCause(err error) string {
	text := err.Error()
	if _, code, found := strings.Cut(text, "KRB Error: "); found {
		return code
	}
	return strings.Trim(text[strings.LastIndex(text, ":")+1:], " )")
}
