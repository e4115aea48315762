STATICCHECK := honnef.co/go/tools/cmd/staticcheck@v0.8.2

# A release in $ZOOKEEPER_HOME needs nothing from apt.
SERVER_PACKAGES := $(if $(ZOOKEEPER_HOME),,zookeeper)
# Curator and kazoo are the peers that locks are tested against. The race detector needs a C compiler.
# The shells and mandoc check the completions and the man page. JLine gives zkCli its prompt. microsocks is the proxy.
# The Kerberos servers are only unpacked, because installing them would start their services.
TEST_PACKAGES := zookeeper libcurator-recipes-java python3-kazoo default-jdk-headless \
	unpack:krb5-kdc unpack:krb5-admin-server unpack:krb5-user openssl gcc libc6-dev zsh fish mandoc libjline2-java microsocks
QUICK_PACKAGES := openssl mandoc
# Many tests wait for a timeout or an election, so two share each core.
TESTS_AT_ONCE = $(shell echo $$((2 * $$(getconf _NPROCESSORS_ONLN))))
# These build tags keep suites out of `make test`. `make lint` checks them all the same.
SUITE_TAGS := apps,soak,released
# A static binary without debug data starts soonest. scripts/dist builds the same for each platform.
RELEASE_BUILD := CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o zksh .

MAKEFLAGS += --no-print-directory

.PHONY: build demo quick test test-servers test-apps test-released soak bench dist lint

# build and demo leave stdin and stdout to zksh, for `echo 'ls /' | make demo`.
build:
	@echo "$(RELEASE_BUILD)" >&2
	@$(RELEASE_BUILD)

demo:
	@scripts/install-packages $(SERVER_PACKAGES)
	@$(MAKE) build
	@exec ./zksh --sandbox

# With this JAVA_HOME, a test that starts a server without calling zktest.NeedsJVM fails.
quick:
	@scripts/install-packages $(QUICK_PACKAGES)
	JAVA_HOME=/no-java-in-make-quick go test -short ./...

test:
	@scripts/install-packages $(TEST_PACKAGES)
	go test -race -parallel $(TESTS_AT_ONCE) -timeout 30m ./...

# SERVERS names folders of ZooKeeper's jars, as in `make test-servers SERVERS='/opt/zk-3.4.14 /opt/zk-3.9.4'`.
# ONLY picks tests by name.
test-servers:
	@test -n '$(SERVERS)' || { echo 'Usage: make test-servers SERVERS=FOLDER...' >&2; exit 1; }
	@scripts/install-packages $(TEST_PACKAGES)
	@failed=; for home in $(SERVERS); do \
		echo "== $$home"; \
		absolute=$$(cd "$$home" && pwd) && \
			ZOOKEEPER_HOME=$$absolute go test -count=1 -parallel $(TESTS_AT_ONCE) -timeout 30m -run '$(ONLY)' ./... || failed="$$failed $$home"; \
	done; \
	test -z "$$failed" || { echo "Failed on:$$failed" >&2; exit 1; }

# ONLY picks tests by name.
test-apps:
	@scripts/install-packages $(SERVER_PACKAGES) default-jdk-headless python3
	@scripts/fetch-apps
	go test -tags apps -count=1 -timeout 30m -run '$(ONLY)' ./internal/suites/apps

# COMMIT is the release that this build must keep its promises to.
test-released:
	@test -n '$(COMMIT)' || { echo 'Usage: make test-released COMMIT=e497805' >&2; exit 1; }
	@scripts/install-packages $(SERVER_PACKAGES)
	@released=$$(mktemp -d) && trap 'rm -rf "$$released"' EXIT && \
		git archive -o "$$released/source.tar" '$(COMMIT)' && tar -C "$$released" -xf "$$released/source.tar" && \
		go build -C "$$released" -o zksh . && \
		ZKSH_RELEASED=$$released go test -tags released -count=1 ./internal/suites/released

# SERVERS names more releases to start on spoilt data files, as for test-servers.
soak:
	@scripts/install-packages $(TEST_PACKAGES)
	@for home in "$$ZOOKEEPER_HOME" $(abspath $(SERVERS)); do \
		ZOOKEEPER_HOME=$$home go test -tags soak -count=1 -timeout 60m -v -run TestSoak ./internal/datadir || exit 1; \
	done
	go test -tags soak -count=1 -timeout 60m -v -p 1 -run TestSoak ./internal/doctor ./internal/watch ./internal/suites/soak

# ONLY picks benchmarks by name, as in `make bench ONLY=Watch`.
bench:
	@scripts/install-packages $(TEST_PACKAGES) time
	go test -run '^$$' -bench '$(or $(ONLY),.)' -benchtime 1x -timeout 60m ./internal/suites/bench

dist:
	@scripts/dist

lint:
	@diff=$$(gofmt -d .) && test -z "$$diff" || { printf '%s\n' "$$diff" 'gofmt: not clean' >&2; exit 1; }
	go vet -tags $(SUITE_TAGS) ./...
	go build ./...
	CGO_ENABLED=0 GOOS=darwin go build ./...
	CGO_ENABLED=0 GOOS=windows go build ./...
	go run $(STATICCHECK) -tags $(SUITE_TAGS) ./...
