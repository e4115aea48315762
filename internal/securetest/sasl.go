package securetest

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"zksh/internal/sandbox"
	"zksh/internal/zktest"
)

// Realm is that of NewKDC.
const Realm = "ZKSH.TEST"

// StartSASL starts a server with the given JAAS file's text, and further lines for zoo.cfg.
func (d Dir) StartSASL(jaas string, config ...string) *sandbox.Ensemble {
	d.t.Helper()
	return zktest.Start(d.t, sandbox.Options{
		Config: append(config, "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider", "fips-mode=false"),
		JVMFlags: []string{
			"-Djava.security.auth.login.config=" + d.Write("server.jaas", jaas),
			"-Djava.security.krb5.conf=" + d.Path("krb5.conf"),
		},
	})
}

// KDC is MIT's, on loopback, with its own krb5.conf and database in its folder.
type KDC struct {
	Dir
	process *exec.Cmd
}

// NewKDC starts a KDC that knows no principal yet.
func NewKDC(t testing.TB) *KDC {
	t.Helper()
	k, address := &KDC{Dir: NewDir(t)}, freeAddr(t)
	k.env = []string{
		"KRB5_CONFIG=" + k.Write("krb5.conf", fmt.Sprintf(`[libdefaults]
default_realm = %s
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1
[realms]
%[1]s = {
	kdc = %s
}
`, Realm, address)),
		"KRB5_KDC_PROFILE=" + k.Write("kdc.conf", fmt.Sprintf(`[kdcdefaults]
kdc_listen = %s
kdc_tcp_listen = %[1]s
[realms]
%s = {
	database_name = $DIR/principals
	key_stash_file = $DIR/stash
	default_principal_flags = +preauth
}
[logging]
default = FILE:$DIR/kdc.log
`, address, Realm)),
	}
	k.Run("kdb5_util create -s -P " + Password)
	k.process = k.command("krb5kdc", "-n")
	if err := k.process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Stop)
	zktest.Eventually(t, "the KDC", func() bool { return listening(address) })
	return k
}

// Stop ends the KDC. It may be called more than once.
func (k *KDC) Stop() {
	_ = k.process.Process.Kill() // fails only if it has ended
	_ = k.process.Wait()
}

// Add creates a principal and writes its key to a keytab. kinds, if given, are those of its keys.
func (k *KDC) Add(principal, keytab string, kinds ...string) {
	k.t.Helper()
	k.Run("kadmin.local addprinc -randkey " + principal)
	k.Rekey(principal, keytab, kinds...)
}

// Rekey gives a principal a new key, which makes its earlier keytabs useless.
func (k *KDC) Rekey(principal, keytab string, kinds ...string) {
	k.t.Helper()
	choice := ""
	if len(kinds) > 0 {
		choice = "-e " + strings.Join(kinds, ",")
	}
	k.Run(fmt.Sprintf("kadmin.local ktadd -k %s %s %s", keytab, choice, principal))
}

func freeAddr(t testing.TB) string {
	t.Helper()
	port, err := sandbox.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint("127.0.0.1:", port)
}

func listening(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
