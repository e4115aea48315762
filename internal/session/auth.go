package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"zksh/internal/wire"
	"zksh/internal/znode"
)

// Credential is what addauth takes.
type Credential struct {
	Scheme string
	Secret string
}

// String leaves the secret out, so that formatting a Config cannot leak it.
func (c Credential) String() string { return c.Scheme + ":***" }

// Identity is who the server takes us to be, under one scheme.
type Identity = wire.Identity

// Credentials returns those given at the start and those added since.
func (s *core) Credentials() []Credential {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.credentials)
}

// Mechanism is a SASL login.
type Mechanism interface {
	// LogIn trades tokens with the server at host:port. An *Error with AuthFailed, as exchange gives
	// for a wrong password, closes the session; a Refusal counts against that server alone.
	LogIn(ctx context.Context, host string, exchange func(token []byte) ([]byte, error)) error
	// Name is the user or the principal.
	Name() string
}

// logIn comes before anything else on a connection, so that no request can overtake the credentials.
func (s *core) logIn(ctx context.Context, host string, conn *wire.Conn) error {
	if mechanism := s.config.SASL; mechanism != nil {
		err := mechanism.LogIn(ctx, host, func(token []byte) ([]byte, error) {
			reply, err := conn.Call(ctx, wire.SASL(token))
			switch {
			case err != nil:
				return nil, err
			case reply.Code == znode.AuthFailed, reply.Code == znode.AuthRequired:
				conn.Close() // as the server is about to
				return nil, LoginRefused(mechanism, host)
			case reply.Code != 0 && errors.Is(conn.Err(), wire.ErrServerClosed) && !s.loggedIn.Load():
				// Once the login has worked, a hang-up is the network's fault and worth another try.
				return nil, &znode.Error{Code: znode.AuthFailed, Detail: fmt.Sprintf(
					"%s hung up, which is how an older server says that it refused the SASL login of %s: the user or the password is wrong.", host, mechanism.Name())}
			case reply.Code != 0:
				return nil, fmt.Errorf("the SASL login ended in %v", reply.Code)
			}
			return reply.Token()
		})
		if err != nil {
			return err
		}
		s.loggedIn.Store(true)
	}
	for _, credential := range s.Credentials() {
		if err := present(ctx, conn, credential); err != nil {
			return err
		}
	}
	return nil
}

// LoginRefused is the error for a server that does not accept a mechanism's credentials.
func LoginRefused(mechanism Mechanism, host string) error {
	return &znode.Error{Code: znode.AuthFailed, Detail: fmt.Sprintf("%s refused the SASL login of %s: the user or the password is wrong.", host, mechanism.Name())}
}

func present(ctx context.Context, conn *wire.Conn, credential Credential) error {
	reply, err := conn.Call(ctx, wire.Auth(credential.Scheme, credential.Secret))
	if err != nil {
		return err
	}
	if reply.Code == znode.AuthFailed {
		conn.Close() // as the server is about to
		return &znode.Error{Code: znode.AuthFailed, Detail: fmt.Sprintf("The server refused the credential: it may not know the scheme %q.", credential.Scheme)}
	}
	return codeError(reply.Code, "")
}

// AddAuth adds a credential to this connection and every later one. A refused one is not kept;
// the server then drops the connection, and the session goes on over a new one.
func (s *Session) AddAuth(ctx context.Context, credential Credential) error {
	accepted, err := retrying(ctx, s, "", func(link *Link) (*Link, error) {
		return link, present(ctx, link.conn, credential)
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	if !slices.Contains(s.credentials, credential) {
		s.credentials = append(slices.Clip(s.credentials), credential)
	}
	siblings := s.siblings
	s.mu.Unlock()
	if accepted.conn.Err() != nil {
		// The next connection may have logged in before the credential was stored.
		return s.AddAuth(ctx, credential)
	}
	for _, sibling := range siblings {
		err = errors.Join(err, sibling.AddAuth(ctx, credential))
	}
	return err
}

// Presented lists the identities that we have claimed, for a server too old for WhoAmI.
func (s *Session) Presented() []Identity {
	var identities []Identity
	for _, credential := range s.Credentials() {
		user, _, hasPassword := strings.Cut(credential.Secret, ":")
		if credential.Scheme != "digest" || !hasPassword {
			user = "***"
		}
		identities = append(identities, Identity{Scheme: credential.Scheme, User: user})
	}
	if s.config.SASL != nil {
		identities = append(identities, Identity{Scheme: "sasl", User: s.config.SASL.Name()})
	}
	if tls := s.config.TLS; tls != nil && tls.Certificate != nil && tls.Certificate.Leaf != nil {
		identities = append(identities, Identity{Scheme: "x509", User: tls.Certificate.Leaf.Subject.String()})
	}
	return identities
}

// WhoAmI asks the server for our identities.
func (s *Session) WhoAmI(ctx context.Context) ([]Identity, error) {
	identities, err := retrying(ctx, s, "", func(link *Link) ([]Identity, error) {
		reply, err := link.callIfSupported(ctx, whoAmI, "whoami", "", wire.WhoAmI())
		if err != nil {
			return nil, err
		}
		return reply.Identities()
	})
	for i, identity := range identities {
		// The server echoes a digest secret that has no colon as the user's name.
		if slices.Contains(s.Credentials(), Credential{"digest", identity.User}) && !strings.Contains(identity.User, ":") {
			identities[i].User = "***"
		}
	}
	return identities, err
}
