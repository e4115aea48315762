package shell_test

import (
	"fmt"
	"strings"
	"testing"

	"zksh/internal/testkit/securetest"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

// expect requires a status, and texts on stdout or stderr. No secret may be on either.
func expect(t *testing.T, result shelltest.Result, status int, texts ...string) {
	t.Helper()
	printed := result.Stdout + result.Stderr
	if result.Status != status || strings.Contains(printed, "-secret") {
		t.Errorf("status %d, want %d, and no secret:\n%s", result.Status, status, printed)
	}
	for _, text := range texts {
		if !strings.Contains(printed, text) {
			t.Errorf("no %q in:\n%s", text, printed)
		}
	}
}

// hasTLS reports whether the servers are new enough for these tests of TLS, which ask whoami.
// If they are not, it requires that TLS to a server without it fails, and does not fall back to plain text.
func hasTLS(t *testing.T) bool {
	t.Helper()
	if zktest.Since(t, "3.7") {
		return true
	}
	zksh := shelltest.New(t)
	properties := securetest.NewDir(t).Write("client.properties", "zookeeper.client.secure=true\n")
	for _, option := range []string{"--tls", "-client-configuration=" + properties} {
		expect(t, zksh.Run(option, "--connect-timeout", "2s", "create", "/plain"), 69, "may be a plain-text port")
	}
	expect(t, zksh.Run("ls", "/"), 0, "[]")
	return false
}

func clientProperties(keyStore, trustStore string, more ...string) string {
	lines := append([]string{
		"zookeeper.clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty", "zookeeper.client.secure=true",
		"zookeeper.ssl.keyStore.location=$DIR/" + keyStore, "zookeeper.ssl.keyStore.password=" + securetest.Password,
		"zookeeper.ssl.trustStore.location=$DIR/" + trustStore, "zookeeper.ssl.trustStore.password=" + securetest.Password,
	}, more...)
	return strings.Join(lines, "\n") + "\n"
}

func TestTLS(t *testing.T) {
	t.Parallel()
	if !hasTLS(t) {
		return
	}
	pki := securetest.NewPKI(t)
	pki.Issue("ca", "server", "zk", "IP:127.0.0.1")
	secure, plain := pki.StartTLS("server.p12")
	zksh := shelltest.At(t, secure)
	pem := func(ca, client string, words ...string) shelltest.Result {
		return zksh.Run(append([]string{"--tls-ca", pki.Path(ca + ".pem"), "--tls-cert", pki.Path(client + ".pem"), "--tls-key", pki.Path(client + ".key")}, words...)...)
	}
	configured := func(properties string, words ...string) shelltest.Result {
		return zksh.Run(append([]string{"-client-configuration", pki.Write("client.properties", properties)}, words...)...)
	}

	expect(t, pem("ca", "client", "create", "/ours", "mine", "x509:CN=ops:cdrwa"), 0)
	expect(t, pem("ca", "client", "get", "/ours"), 0, "mine")
	expect(t, pem("ca", "client", "4lw", "ruok"), 0, "imok")
	expect(t, zksh.Run("-server", plain, "get", "/ours"), 1, "Insufficient permission", "knows us as ip:127.0.0.1.")

	pki.Keytool("client.jks", "JKS", "-importkeystore -srckeystore client.p12 -srcstorepass "+securetest.Password)
	oddStores := pki.OddTrustStores() // trust.jks is among them
	pki.Keytool("trust.p12", "PKCS12", "-importcert -file ca.pem")
	pki.Run("openssl pkcs12 -in client.p12 -out bundle.pem -passin pass:" + securetest.Password + " -passout pass:" + securetest.Password)
	for keyStore, trustStore := range map[string]string{"client.jks": "trust.jks", "client.p12": "trust.p12", "bundle.pem": "ca.pem"} {
		expect(t, configured(clientProperties(keyStore, trustStore), "whoami"), 0, "x509: CN=ops")
		wrong := clientProperties(keyStore, trustStore, "zookeeper.ssl.keyStore.password=wrong-secret")
		expect(t, configured(wrong, "whoami"), 1, "wrong password for the key store "+pki.Path(keyStore))
	}
	for _, protocol := range []string{"TLSv1.2", "TLSv1.2,TLSv1.3"} {
		expect(t, configured(clientProperties("client.p12", "ca.pem", "zookeeper.ssl.enabledProtocols="+protocol), "get", "/ours"), 0, "mine")
	}

	// One file serves both shells.
	file := pki.Write("shared.properties", clientProperties("client.jks", "trust.jks"))
	if out, err := zktest.ZkCli(t, "-server", secure, "-client-configuration", file, "set", "/ours", "zkCli's").CombinedOutput(); err != nil {
		t.Errorf("zkCli: %v\n%s", err, out)
	}
	expect(t, zksh.Run("-client-configuration", file, "get", "/ours"), 0, "zkCli's")

	for _, store := range oddStores {
		expect(t, configured(clientProperties("client.p12", store.File, "zookeeper.ssl.trustStore.password="+store.Password), "get", "/ours"), 0, "zkCli's")
	}
	kafkaKeys := strings.NewReplacer("client.secure", "ssl.client.enable", "Store", "store")
	expect(t, configured(kafkaKeys.Replace(clientProperties("client.jks", "trust.jks")), "whoami"), 0, "x509: CN=ops")

	pki.Issue("ca", "team", "org/OU=team/CN=svc,1", "")
	const teamName = `CN=svc\,1,OU=team,CN=org`
	expect(t, pem("ca", "team", "create", "/teams", "v", "x509:"+teamName+":cdrwa,world:anyone:r"), 0)
	expect(t, pem("ca", "team", "set", "/teams", "w"), 0)
	expect(t, pem("ca", "client", "get", "/teams"), 0, "w\n")
	expect(t, pem("ca", "client", "set", "/teams", "x"), 1, "Insufficient permission")

	pki.Authority("other")
	pki.Issue("other", "untrusted", "ops", "")
	expect(t, pem("other", "client", "ls", "/"), 69, `its certificate is not trusted: the issuer "CN=ca"`)
	expect(t, zksh.Run("--tls", "ls", "/"), 69, "system's trust store", "--tls-ca")
	quickLs := []string{"--connect-timeout", "2s", "ls", "/"}
	expect(t, pem("ca", "untrusted", quickLs...), 69, "client certificate")
	expect(t, zksh.Run(append([]string{"--tls-ca", pki.Path("ca.pem")}, quickLs...)...), 69, "client certificate")
	expect(t, zksh.Run(quickLs...), 69, "may be a TLS port", "Try --tls.")
	expect(t, pem("ca", "client", append([]string{"-server", plain}, quickLs...)...), 69, "may be a plain-text port")
	expect(t, pem("ca", "client", "-server", zktest.NotZooKeeperAddr(t), "ls", "/"), 69, "not TLS")

	zksh.Env = append(zksh.Env, "CLIENT_JVMFLAGS=-Xmx256m -D"+strings.Join(strings.Fields(strings.ReplaceAll(clientProperties("client.jks", "trust.p12"), "$DIR", pki.Path(""))), " -D"))
	expect(t, zksh.Run("whoami"), 0, "x509: CN=ops")
}

func TestTLSHostName(t *testing.T) {
	t.Parallel()
	if !hasTLS(t) {
		return
	}
	pki := securetest.NewPKI(t)
	// As the administrator's guide has it: self-signed, with the host as the common name alone.
	pki.Keytool("server.jks", "JKS", "-genkeypair -alias zk -keyalg RSA -keysize 2048 -dname cn=zk1.test -keypass "+securetest.Password)
	secure, _ := pki.StartTLS("server.jks")
	whoami := func(trustStore string, more ...string) shelltest.Result {
		return shelltest.At(t, secure).Run("-client-configuration", pki.Write("client.properties", clientProperties("client.p12", trustStore, more...)), "whoami")
	}
	const anyName = "zookeeper.ssl.hostnameVerification=false"
	expect(t, whoami("server.jks"), 69, "its certificate is for zk1.test, not for 127.0.0.1")
	expect(t, whoami("server.jks", anyName), 0, "x509: CN=ops")
	expect(t, whoami("ca.pem", anyName), 69, "not trusted")
}

const (
	opSASL       = 102
	digestServer = `Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_bob="bob-secret" user_zoe="zo\351 \"-secret"; };`
)

func digestClient(user, password string) string {
	return fmt.Sprintf("Client {\n  org.apache.zookeeper.server.auth.DigestLoginModule required\n  username=%q\n  password=%q;\n};\n", user, password)
}

func TestSASLDigest(t *testing.T) {
	t.Parallel()
	files := securetest.NewDir(t)
	proxy := zktest.NewProxy(t, files.StartSASL(digestServer).Hosts())
	zksh, bob := shelltest.At(t, proxy.Addr()), files.Write("bob.jaas", digestClient("bob", "bob-secret"))

	expect(t, zksh.Run("--jaas", bob, "--trace", "create", "/bobs", "private", "sasl:bob:cdrwa"), 0, "sasl: ok")
	expect(t, zksh.Run("--jaas", bob, "create", "/shown", "", "sasl:bob:cdrwa,world:anyone:r"), 0)
	expect(t, zksh.Run("--jaas", files.Write("zoe.jaas", digestClient("zoe", `zoé "-secret`)), "get", "/bobs"), 1, "Insufficient permission", "sasl:zoe")
	expect(t, zksh.Run("--auth", "digest:bob:bob-secret", "get", "/bobs"), 1, "digest:bob", "sasl", "--jaas")
	expect(t, zksh.Run("--auth", "digest:bob:bob-secret", "set", "/shown", "x"), 1, "The ACL of /shown names sasl:bob, which no digest credential matches")
	expect(t, zksh.Run("--auth", "digest:bob:bob-secret", "create", "/shown/child"), 1, "The ACL of /shown names sasl:bob")

	running := zksh.Start("--jaas", bob)
	for i := range 5 {
		running.Send(fmt.Sprintf("set /bobs round%d\nget /bobs", i))
		running.WaitFor(fmt.Sprint("round", i))
		proxy.Cut()
		zktest.Eventually(t, "a reconnect", func() bool { return strings.Count(running.Stderr(), "Reconnected") == i+1 })
	}
	running.Stdin.Close()
	expect(t, running.Wait(), 0)

	for _, variable := range []string{"CLIENT_JVMFLAGS", "JVMFLAGS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"} {
		inheriting := shelltest.At(t, proxy.Addr())
		inheriting.Env = append(inheriting.Env, variable+"=-Djava.security.auth.login.config="+bob)
		expect(t, inheriting.Run("get", "/bobs"), 0, "round4")
	}
	expect(t, shelltest.New(t).Run("--jaas", bob, "ls", "/"), 69, "does not offer SASL")
}

func TestWrongSASLPasswordIsTriedOnce(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"allowSaslFailedClients=false", "allowSaslFailedClients=true", "sessionRequireClientSASLAuth=true"} {
		files := securetest.NewDir(t)
		server := files.StartSASL(digestServer, setting).Hosts()
		first, second := zktest.NewProxy(t, server), zktest.NewProxy(t, server)
		zksh := shelltest.At(t, first.Addr()+","+second.Addr())
		wrong := files.Write("wrong.jaas", digestClient("bob", "wrong-secret"))
		expect(t, zksh.Pipe("ls /\nls /\n", "--retry", "times:5", "--jaas", wrong), 1, "AuthFailed", "refused the SASL login of bob")
		if tokens := first.Requests(opSASL) + second.Requests(opSASL); tokens != 2 {
			t.Errorf("%s: %d tokens were sent, and one login has 2", setting, tokens)
		}
		if strings.HasPrefix(setting, "sessionRequire") && zktest.Since(t, "3.6") {
			expect(t, zksh.Run("ls", "/"), 1, "requires authentication", "--jaas")
			expect(t, zksh.Run("--jaas", files.Write("bob.jaas", digestClient("bob", "bob-secret")), "ls", "/"), 0, "zookeeper")
		}
	}
}

func TestSandboxIgnoresJavasLogin(t *testing.T) {
	t.Parallel()
	zksh := shelltest.At(t, zktest.NotZooKeeperAddr(t))
	zksh.Env = append(zksh.Env, "JAVA_TOOL_OPTIONS=-Djava.security.auth.login.config="+securetest.NewDir(t).Write("bob.jaas", digestClient("bob", "bob-secret")))
	expect(t, zksh.Run("--sandbox", "ls", "/"), 0, "zookeeper")
}

func kerberosSection(name, options string) string {
	return name + " {\n  com.sun.security.auth.module.Krb5LoginModule required\n  " + options + ";\n};\n"
}

func TestKerberos(t *testing.T) {
	t.Parallel()
	kdc := securetest.NewKDC(t, "ZKSH.TEST")
	kdc.Add("zookeeper/127.0.0.1", "server.keytab")
	kdc.Add("zookeeper/elsewhere.test", "elsewhere.keytab")
	kdc.Add("alice", "stale.keytab")
	kdc.Rekey("alice", "alice.keytab")
	kdc.Add("ops/admin", "ops.keytab", "aes256-cts-hmac-sha384-192")
	kdc.Run("kinit -k -t alice.keytab -c alice.cache alice")
	server := kdc.StartSASL(kerberosSection("Server", `useKeyTab=true storeKey=true keyTab="$DIR/server.keytab" principal="zookeeper/127.0.0.1"`))
	proxy := zktest.NewProxy(t, server.Hosts())

	shell := func(options string, env ...string) *shelltest.Shell {
		zksh := shelltest.At(t, proxy.Addr())
		zksh.Env = append(zksh.Env, "KRB5_CONFIG="+kdc.Path("krb5.conf"), "CLIENT_JVMFLAGS=-Dzookeeper.sasl.client.canonicalize.hostname=false"+
			" -Djava.security.auth.login.config="+kdc.Write("client.jaas", kerberosSection("Client", options)))
		zksh.Env = append(zksh.Env, env...)
		return zksh
	}
	keytab := func(file, principal string) string {
		return fmt.Sprintf(`useKeyTab=true keyTab="$DIR/%s" principal="%s"`, file, principal)
	}
	alice := keytab("alice.keytab", "alice@"+kdc.Realm)

	expect(t, shell(alice).Run("create", "/alices", "private", "sasl:alice@"+kdc.Realm+":cdrwa"), 0)
	expect(t, shell(alice).Run("get", "/alices"), 0, "private")
	expect(t, shell(keytab("ops.keytab", "ops/admin")).Run("get", "/alices"), 1, "Insufficient permission", "sasl:ops/admin")
	expect(t, shell("useTicketCache=true", "KRB5CCNAME=FILE:"+kdc.Path("alice.cache")).Run("get", "/alices"), 0, "private")
	expect(t, shell(`useTicketCache=true ticketCache="$DIR/absent" `+alice).Run("get", "/alices"), 0, "private")

	for options, cause := range map[string]string{
		keytab("absent", "alice"):                                            "no keytab",
		keytab("alice.keytab", "bob"):                                        "has no key of bob@" + kdc.Realm,
		keytab("krb5.conf", "alice"):                                         "is not a keytab",
		`useTicketCache=true ticketCache="$DIR/absent"`:                      "run kinit",
		`useTicketCache=true ticketCache="$DIR/alice.keytab"`:                "is not a ticket cache",
		`useTicketCache=true ticketCache="KEYRING:persistent:0"`:             "is not a file",
		`useTicketCache=true ticketCache="$DIR/alice.cache" principal="bob"`: "not of bob",
	} {
		expect(t, shell(options).Run("ls", "/"), 0, "Going on without SASL", cause)
		expect(t, shell(options).Run("--jaas", kdc.Path("client.jaas"), "ls", "/"), 1, cause)
	}
	expect(t, shell(keytab("stale.keytab", "alice")).Run("ls", "/"), 1, "is not the one that the KDC has")
	expect(t, shell(alice, "JVMFLAGS=-Dzookeeper.sasl.client.username=zk").Run("ls", "/"), 69, "does not know the principal zk/127.0.0.1")
	expect(t, shell(alice, "JVMFLAGS=-Dzookeeper.server.principal=zookeeper/elsewhere.test").Run("ls", "/"), 69, "refused our Kerberos ticket for zookeeper/elsewhere.test")
	expect(t, shelltest.At(t, proxy.Addr()).Run("--jaas", kdc.Write("bob.jaas", digestClient("bob", "bob-secret")), "ls", "/"), 69, "wants Kerberos")

	// A reconnect needs no KDC.
	running := shell(alice).Start()
	running.Send("get /alices")
	running.WaitFor("private")
	kdc.Stop()
	proxy.Cut()
	running.WaitFor("Reconnected")
	running.Send("get /alices")
	running.Stdin.Close()
	expect(t, running.Wait(), 0, "private\nprivate\n")
	expect(t, shell(alice).Run("--connect-timeout", "2s", "ls", "/"), 69, "the KDC does not answer")
}

// zkCliWith runs zkCli with JVM options, and returns all that it printed.
func zkCliWith(t *testing.T, files securetest.Dir, options string, args ...string) string {
	zkCli := zktest.ZkCli(t, args...)
	zkCli.Env = []string{"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 " + files.NoDNSFlag() + " " + options}
	printed, _ := zkCli.CombinedOutput() // the caller judges by the text
	return string(printed)
}

func TestKerberosAcrossRealms(t *testing.T) {
	t.Parallel()
	// The users of EAST reach SVC only through its parent realm.
	services := securetest.NewKDC(t, "SVC.USERS.TEST")
	users := securetest.NewKDC(t, "USERS.TEST")
	east := securetest.NewKDC(t, "EAST.USERS.TEST")
	services.Trust(users)
	users.Trust(east)
	services.Add("zookeeper/zk.svc.test", "server.keytab")
	users.Add("ops", "ops.keytab")
	users.Run("kinit -k -t ops.keytab -c ops.cache ops")
	east.Add("dev", users.Path("dev.keytab"))
	server := services.StartSASL(kerberosSection("Server", `useKeyTab=true storeKey=true isInitiator=false keyTab="$DIR/server.keytab" principal="zookeeper/zk.svc.test"`)).Hosts()
	expect(t, shelltest.At(t, server).Run("create", "/ops", "private", "sasl:ops@USERS.TEST:r,sasl:dev@EAST.USERS.TEST:r"), 0)
	expect(t, shelltest.At(t, server).Run("create", "/open", "public"), 0)

	const (
		keytab = `useKeyTab=true keyTab="file:$DIR/ops.keytab" principal="ops@USERS.TEST"`
		mapped = "[domain_realm]\n.svc.test = SVC.USERS.TEST\ntest = EAST.USERS.TEST\n"
	)
	conf := func(defaultRealm *securetest.KDC) string {
		return securetest.Krb5Conf(defaultRealm.Realm, services, users, east)
	}
	options := func(krb5, login string) string {
		return "-Dzookeeper.server.principal=zookeeper/zk.svc.test -Djava.security.krb5.conf=" + users.Write("client.conf", krb5) +
			" -Djava.security.auth.login.config=" + users.Write("client.jaas", kerberosSection("Client", "doNotPrompt=true "+login))
	}
	zksh := func(options string, words ...string) shelltest.Result {
		shell := shelltest.At(t, server)
		shell.Env = append(shell.Env, "JAVA_TOOL_OPTIONS="+options)
		return shell.Run(words...)
	}
	for name, test := range map[string]struct{ krb5, login, flag string }{
		"domain_realm":         {krb5: conf(users) + mapped, login: keytab},
		"default_realm":        {krb5: conf(services), login: `useTicketCache=true ticketCache="file:$DIR/ops.cache"`},
		"a realm in between":   {krb5: conf(east) + mapped, login: `useKeyTab=true keyTab="$DIR/dev.keytab"`, flag: " -Dsun.security.krb5.principal=dev"},
		"a wrong server.realm": {krb5: conf(users) + "[domain_realm]\nsvc.test = SVC.USERS.TEST\n", login: keytab, flag: " -Dzookeeper.server.realm=USERS.TEST"},
	} {
		both := options(test.krb5, test.login) + test.flag
		if printed := zkCliWith(t, users.Dir, both, "-server", server, "get", "/ops"); !strings.Contains(printed, "\nprivate\n") {
			t.Errorf("%s: zkCli does not log in:\n%s", name, printed)
		}
		if got := zksh(both, "get", "/ops"); got.Stdout != "private\n" || got.Stderr != "" {
			t.Errorf("%s: %+v", name, got)
		}
	}

	// Only the KDC knows the server's realm, and refers us to it.
	referred := options(conf(users), keytab) + " -Dzookeeper.server.principal=zookeeper/zk.referred.test"
	users.Refer(".referred.test", services)
	services.Add("zookeeper/zk.referred.test", "referred.keytab")
	expect(t, zksh(referred, "get", "/ops"), 69, "refused our Kerberos ticket for zookeeper/zk.referred.test")

	// Nothing names the server's realm.
	expect(t, zksh(options(conf(users), keytab), "get", "/ops"), 69, "does not know the principal zookeeper/zk.svc.test@USERS.TEST", "[domain_realm]")
	expect(t, zksh(options(conf(users), keytab)+" -Dzookeeper.server.realm=SVC.USERS.TEST", "get", "/ops"), 0, "private")
	// There is no trust in this direction.
	services.Add("guest", users.Path("guest.keytab"))
	guest := options(conf(services)+"[domain_realm]\n.svc.test = EAST.USERS.TEST\n", `useKeyTab=true keyTab="$DIR/guest.keytab" principal="guest"`)
	expect(t, zksh(guest+" -Dzookeeper.server.principal=zookeeper/other.svc.test", "get", "/ops"), 69, "EAST.USERS.TEST does not trust SVC.USERS.TEST")

	noTicket := options(conf(users), `useTicketCache=true ticketCache="$DIR/absent"`)
	if printed := zkCliWith(t, users.Dir, noTicket, "-server", server, "get", "/open"); !strings.Contains(printed, "\npublic\n") {
		t.Errorf("zkCli does not go on without a ticket:\n%s", printed)
	}
	expect(t, zksh(noTicket, "get", "/open"), 0, "public", "Going on without SASL", users.Path("client.jaas"), "run kinit")
	expect(t, zksh(noTicket, "get", "/ops"), 1, "Insufficient permission")
	expect(t, zksh(noTicket, "--jaas", users.Path("client.jaas"), "get", "/open"), 1, "AuthFailed", "run kinit")
}
