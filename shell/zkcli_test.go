package shell_test

import (
	"regexp"
	"strings"
	"testing"

	"zksh/internal/testkit/securetest"
	"zksh/internal/testkit/shelltest"
	"zksh/internal/testkit/zktest"
)

// A health check greps for the event, so it must mean that a server answered.
func TestZkCliModeClaimsNoConnectionThatItLacks(t *testing.T) {
	t.Parallel()
	dead := zktest.DeadAddr(t)
	result := shelltest.At(t, dead).As("zkCli.sh").Pipe("ls /\nquit\n", "-server", dead, "--connect-timeout", "100ms")
	if result.Status != 69 || strings.Contains(result.Stdout, "WATCHER") || !strings.HasPrefix(result.Stdout, "Connecting to "+dead+"\n") {
		t.Errorf("got %+v", result)
	}
}

func TestZkCliModePrintsEachChangeOfConnection(t *testing.T) {
	t.Parallel()
	proxy := zktest.NewProxy(t, zktest.Server(t))
	p := shelltest.At(t, proxy.Addr()).Start("--zkcli", "-server", proxy.Addr())
	p.WaitFor("SyncConnected")
	proxy.Expire()
	p.WaitFor("with a new session")
	p.Stdin.Close()
	states := regexp.MustCompile(`(?s)state:SyncConnected.*state:Disconnected.*state:Expired.*state:SyncConnected type:None path:null\n$`)
	if result := p.Wait(); !states.MatchString(result.Stdout) {
		t.Errorf("got %+v", result)
	}
}

func TestKafkaShellOverTLS(t *testing.T) {
	t.Parallel()
	if !hasTLS(t) {
		return
	}
	pki := securetest.NewPKI(t)
	pki.Issue("ca", "server", "zk", "IP:127.0.0.1")
	secure, plain := pki.StartTLS("server.p12")
	kafka := shelltest.At(t, secure).As("zookeeper-shell.sh")
	const option, connected = "-zk-tls-config-file", "state:SyncConnected"
	file := pki.Write("kafka.properties", strings.Join([]string{
		"zookeeper.ssl.client.enable=true", "zookeeper.clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty",
		"zookeeper.ssl.keystore.location=$DIR/client.p12", "zookeeper.ssl.keystore.password=" + securetest.Password,
		"zookeeper.ssl.truststore.location=$DIR/ca.pem",
	}, "\n"))

	expect(t, kafka.Run(secure, option, file, "whoami"), 0, connected, "x509: CN=ops")
	expect(t, kafka.Run(secure, "whoami", option, file), 0, "x509: CN=ops")
	expect(t, kafka.Pipe("connect "+secure+"\nwhoami\n", option, file, secure), 0, "x509: CN=ops")
	expect(t, kafka.Run(plain, option, file, "--connect-timeout", "200ms", "whoami"), 69)
	expect(t, kafka.Run(plain, option, file+".missing", "whoami"), 1, file+".missing")

	properties := strings.ReplaceAll(clientProperties("client.p12", "ca.pem"), "$DIR", pki.Path(""))
	kafka.Env = append(kafka.Env, "KAFKA_OPTS=-D"+strings.Join(strings.Fields(properties), " -D"))
	expect(t, kafka.Run(secure, "whoami"), 0, connected, "x509: CN=ops")
	// zkCli.sh does not read that variable, so it stays on plain text.
	expect(t, kafka.As("zkCli.sh").Run("-server", plain, "whoami"), 0, "ip: 127.0.0.1")
}
