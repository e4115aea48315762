// Package discovery keeps a session's host list up to date, from Exhibitor or from the ensemble's own configuration.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"zksh/internal/await"
	"zksh/internal/session"
)

const (
	// DefaultPoll is the time between two requests to Exhibitor.
	DefaultPoll = 30 * time.Second

	listPath = "/exhibitor/v1/cluster/list"
	// listFormat is the form in which Curator asks for the list: count=2&server0=a&server1=b&port=2181.
	listFormat     = "application/x-www-form-urlencoded"
	maxList        = 64 << 10
	requestTimeout = 2 * time.Second
)

// Exhibitors are the URLs of the instances to ask, in order.
type Exhibitors []*url.URL

// ParseExhibitors reads URLs with commas between them. Its errors quote none, since one may hold a password.
func ParseExhibitors(text string) (Exhibitors, error) {
	var all Exhibitors
	for entry := range strings.SplitSeq(text, ",") {
		entry = strings.TrimSpace(entry)
		if !strings.Contains(entry, "://") {
			entry = "http://" + entry
		}
		address, err := url.Parse(entry)
		if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
			return nil, errors.New("write a URL such as http://zk1:8080")
		}
		if strings.Trim(address.Path, "/") == "" {
			address.Path = listPath
		}
		all = append(all, address)
	}
	return all, nil
}

// Hosts returns the list of the first instance that has one.
func (e Exhibitors) Hosts(ctx context.Context, proxy *session.Proxy) ([]string, error) {
	client := http.DefaultClient
	if proxy != nil {
		client = &http.Client{Transport: &http.Transport{DialContext: proxy.DialContext}}
	}
	var reasons []string
	for _, instance := range e {
		hosts, err := fetchList(ctx, client, instance)
		switch {
		case err == nil:
			return hosts, nil
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		}
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		reasons = append(reasons, fmt.Sprintf("%s: %s", instance.Host, session.Config{}.Reason(err)))
	}
	return nil, errors.New("no host list from Exhibitor (" + strings.Join(reasons, "; ") + ")")
}

// Poll renews the session's hosts until it is closed. While no instance answers, the backup
// hosts join the last list. notify is called for each change, and for the first of a run of failures.
func (e Exhibitors) Poll(s *session.Session, backup []string, every time.Duration, notify func(hosts []string, err error)) {
	known := s.Config().Address.Hosts
	failing := false
	instances := e.withMembers(known)
	for await.Sleep(s.Life(), cmp.Or(every, DefaultPoll)) == nil {
		hosts, err := instances.Hosts(s.Life(), s.Config().Proxy)
		switch {
		case s.Life().Err() != nil:
			return
		case err == nil:
			known = hosts
			instances = e.withMembers(hosts)
			if s.SetHosts(hosts) {
				notify(hosts, nil)
			}
		case !failing:
			hosts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(known, backup))))
			s.SetHosts(hosts)
			notify(hosts, err)
		}
		failing = err != nil
	}
}

// withMembers adds the instance that runs beside each server, as Curator does, since the first ones may be retired.
func (e Exhibitors) withMembers(hosts []string) Exhibitors {
	all := slices.Clone(e)
	for _, host := range hosts {
		name, _, _ := net.SplitHostPort(host)
		beside := *e[0]
		beside.Host = strings.TrimSuffix(net.JoinHostPort(name, e[0].Port()), ":")
		if !slices.ContainsFunc(all, func(known *url.URL) bool { return known.Host == beside.Host }) {
			all = append(all, &beside)
		}
	}
	return all
}

func fetchList(ctx context.Context, client *http.Client, instance *url.URL) ([]string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, fmt.Errorf("no answer in %v", requestTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, instance.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", listFormat)
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP status %d", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxList+1))
	if err != nil {
		return nil, err
	}
	return parseList(string(body))
}

func parseList(body string) ([]string, error) {
	values, err := url.ParseQuery(strings.TrimSpace(body))
	count, notCount := strconv.Atoi(values.Get("count"))
	switch {
	case len(body) > maxList:
		return nil, fmt.Errorf("the answer is over the limit of %d KiB", maxList>>10)
	case err != nil || notCount != nil || count < 0 || count > len(values):
		return nil, errors.New("the answer is not a list of servers")
	case count == 0:
		return nil, errors.New("it lists no server")
	}
	hosts := make([]string, count)
	for i := range hosts {
		hosts[i] = net.JoinHostPort(values.Get("server"+strconv.Itoa(i)), values.Get("port"))
	}
	address, err := session.ParseAddress(strings.Join(hosts, ","))
	return address.Hosts, err
}
