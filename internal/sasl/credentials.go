package sasl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/types"

	"zksh/internal/bounded"
	"zksh/internal/znode"
)

// newClient returns a client with a ticket-granting ticket. As in Java, a valid one in the cache wins over the keytab.
func (k *Kerberos) newClient() (krb5Client *client.Client, err error) {
	if k.TicketCache != "" {
		krb5Client, err = k.fromCache()
	}
	if krb5Client == nil && k.Keytab != "" {
		krb5Client, err = k.fromKeytab()
	}
	switch {
	case unreachable(err):
		return nil, explainKDC(err)
	case err != nil:
		return nil, &znode.Error{Code: znode.AuthFailed, Detail: "Kerberos: " + err.Error() + "."}
	}
	return krb5Client, nil
}

// CheckCredentials fails if there is neither a valid ticket in the cache nor a key in the keytab. It asks no KDC.
func (k *Kerberos) CheckCredentials() (err error) {
	if k.TicketCache != "" {
		if _, err = k.fromCache(); err == nil {
			return nil
		}
	}
	if k.Keytab != "" {
		_, _, err = k.readKeytab()
	}
	return err
}

func (k *Kerberos) fromCache() (*client.Client, error) {
	cache, err := readCache(k.TicketCache)
	if err != nil {
		return nil, fmt.Errorf("%w, then run kinit", err)
	}
	realm := cache.GetClientRealm()
	owner := cache.GetClientPrincipalName().PrincipalNameString()
	tgt, found := cache.GetEntry(types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+realm))
	switch {
	case k.Principal != "" && k.Principal != owner && k.Principal != owner+"@"+realm:
		return nil, fmt.Errorf("the ticket cache %s is of %s@%s, not of %s", k.TicketCache, owner, realm, k.Principal)
	case !found || time.Now().After(tgt.EndTime):
		return nil, fmt.Errorf("the ticket of %s@%s in %s has expired; run kinit", owner, realm, k.TicketCache)
	}
	krb5Client, err := client.NewFromCCache(cache, k.Realms, client.DisablePAFXFAST(true))
	if err != nil {
		return nil, fmt.Errorf("the ticket cache %s: %w", k.TicketCache, err)
	}
	return krb5Client, nil
}

func readCache(name string) (cache *credentials.CCache, err error) {
	kind, file, typed := strings.Cut(name, ":")
	isKind := len(kind) > 1 && kind == strings.ToUpper(kind) && !strings.Contains(kind, "/") // one letter is a drive
	if !typed || !isKind {
		file = name
	} else if kind != "FILE" {
		return nil, fmt.Errorf("the ticket cache %s is not a file: set KRB5CCNAME to one", name)
	}
	damaged := fmt.Errorf("%s is not a ticket cache: check KRB5CCNAME", file)
	defer func() {
		// The library indexes past the end of a short file.
		if recover() != nil {
			cache, err = nil, damaged
		}
	}()
	data, err := bounded.ReadSettings("ticket cache", file)
	if err != nil {
		return nil, fmt.Errorf("%w: check KRB5CCNAME", err)
	}
	cache = new(credentials.CCache)
	if cache.Unmarshal(data) != nil {
		return nil, damaged
	}
	return cache, nil
}

// principal splits Principal, which may leave out the default realm.
func (k *Kerberos) principal() (name, realm string) {
	name, realm, _ = strings.Cut(k.Principal, "@")
	return name, cmp.Or(realm, k.Realms.LibDefaults.DefaultRealm)
}

// readKeytab also returns the types of the keys that it has for our principal.
func (k *Kerberos) readKeytab() (keys *keytab.Keytab, keyTypes []int32, err error) {
	data, err := bounded.ReadSettings("file", k.Keytab)
	if err != nil {
		return nil, nil, fmt.Errorf("no keytab: %w", err)
	}
	keys = keytab.New()
	if keys.Unmarshal(data) != nil { // its message would quote the keys
		return nil, nil, fmt.Errorf("%s is not a keytab", k.Keytab)
	}
	name, realm := k.principal()
	for _, entry := range keys.Entries {
		if entry.Principal.Realm == realm && strings.Join(entry.Principal.Components, "/") == name {
			keyTypes = append(keyTypes, entry.Key.KeyType)
		}
	}
	if len(keyTypes) == 0 {
		return nil, nil, fmt.Errorf("the keytab %s has no key of %s@%s", k.Keytab, name, realm)
	}
	return keys, keyTypes, nil
}

func (k *Kerberos) fromKeytab() (*client.Client, error) {
	keys, keyTypes, err := k.readKeytab()
	if err != nil {
		return nil, err
	}
	name, realm := k.principal()
	// The KDC encrypts its answer with the first key type in our list that it has, so the types in our keytab go first.
	defaults := &k.Realms.LibDefaults
	var held, others []int32
	for _, keyType := range defaults.PermittedEnctypeIDs {
		if slices.Contains(keyTypes, keyType) {
			held = append(held, keyType)
		} else {
			others = append(others, keyType)
		}
	}
	defaults.DefaultTktEnctypeIDs = append(held, others...)

	krb5Client := client.NewWithKeytab(name, realm, keys, k.Realms, client.DisablePAFXFAST(true))
	err = krb5Client.Login()
	switch {
	case err == nil:
		return krb5Client, nil
	case unreachable(err):
		return nil, err
	case strings.Contains(err.Error(), "PREAUTH_FAILED"), strings.Contains(err.Error(), "keytab"):
		return nil, fmt.Errorf("the key of %s@%s in %s is not the one that the KDC has", name, realm, k.Keytab)
	default:
		return nil, errors.New("the KDC refused " + name + "@" + realm + ": " + rootCause(err))
	}
}
