package ensemble

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"zksh/internal/await"
	"zksh/internal/crash"
	"zksh/internal/session"
	"zksh/internal/watch"
)

const (
	// surveyEvery is how often the membership is read again, unless a role changes sooner.
	surveyEvery = time.Minute
	// surveyInDoubtEvery is how often writes are checked while they seem not to commit.
	surveyInDoubtEvery = 10 * time.Second
)

// Monitor samples the servers at an interval.
type Monitor struct {
	Session  *session.Session
	Interval time.Duration
	// Survey says which servers there are at the start. Its writes have been checked.
	Survey Survey
	// Tally, if not nil, counts the written paths.
	Tally *watch.Tally
	// Count, if not zero, is after how many intervals to end.
	Count int
}

// sampler is the state of one run of a monitor.
type sampler struct {
	Monitor
	members map[string]*polled
	workers sync.WaitGroup
	last    time.Time

	surveyedAt time.Time
	// nextSurvey is not nil while one is under way.
	nextSurvey chan Survey
}

// polled is one server. Each is asked by itself, so that a silent one does not hold up the others.
type polled struct {
	latest reading
	// answer is not nil while the server is being asked.
	answer  chan reading
	load    Load
	clients []Client
	// listedAt is when it last told its clients.
	listedAt time.Time
}

// Run calls report with a first sample at once, and then with one for each interval, until Count is reached, ctx ends or report fails.
func (m Monitor) Run(ctx context.Context, report func(Sample) error) error {
	s := &sampler{Monitor: m, members: map[string]*polled{}, surveyedAt: time.Now()}
	defer s.workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if m.Tally != nil && m.Session.Status().Link != nil {
		select {
		case <-m.Tally.Ready():
		case <-time.After(m.Session.Config().ConnectTimeout):
		case <-ctx.Done():
		}
	}
	for intervals := 0; ; intervals++ {
		next := time.Now().Add(m.Interval)
		sample := s.take(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx) // every server would look unreachable
		}
		if err := report(sample); err != nil {
			return err
		}
		if m.Count > 0 && intervals == m.Count {
			return nil
		}
		if err := await.Sleep(ctx, time.Until(next)); err != nil {
			return err
		}
	}
}

func (s *sampler) start(work func()) {
	s.workers.Go(func() {
		defer crash.Guard()
		work()
	})
}

func (s *sampler) take(ctx context.Context) Sample {
	s.adoptSurvey()
	sample := Sample{Time: time.Now(), Survey: s.Survey}
	if s.Tally != nil {
		counts, err := s.Tally.Take()
		sample.Paths, sample.PathsErr = &counts, err
	}
	if !s.last.IsZero() {
		sample.Elapsed = sample.Time.Sub(s.last)
	}
	s.last = sample.Time
	s.poll(ctx)

	sample.Survey.Servers = slices.Clone(s.Survey.Servers)
	sample.Loads = make([]Load, len(s.Survey.Servers))
	for i := range sample.Survey.Servers {
		server := &sample.Survey.Servers[i]
		member := s.members[server.Address]
		if server.hasNoAddress() {
			sample.Loads[i].ConsErr = server.Err
			continue
		}
		if latest := member.latest; latest.Role != "" {
			server.Role = latest.Role
			server.Stats = latest.Stats
			server.Err = latest.Err
		}
		if server.Stats != nil {
			server.Stats = new(*server.Stats) // earlier samples keep their lag
			server.Stats.Lag = nil
		}
		sample.Loads[i] = member.load
	}
	sample.Survey.findLeaderWithoutClients()
	sample.Survey.fillLag()
	sample.Clients = s.rankClients()
	sample.Reads = sumReads(sample.Loads)

	if s.nextSurvey == nil && s.surveyIsDue(sample) {
		next := make(chan Survey, 1)
		s.nextSurvey = next
		s.start(func() { next <- surveyWithWrites(ctx, s.Session, sample) })
	}
	return sample
}

func (s *sampler) surveyIsDue(sample Sample) bool {
	age := time.Since(s.surveyedAt)
	sameRoles := slices.EqualFunc(sample.Survey.Servers, s.Survey.Servers, func(a, b Server) bool { return a.Role == b.Role })
	if !sameRoles || age > surveyEvery {
		return true
	}
	if !s.Survey.commits.seen || len(s.Survey.commits.stalled) > 0 {
		return sample.allApplyWrites() || age > surveyInDoubtEvery
	}
	waiting := slices.ContainsFunc(sample.Survey.Servers, func(server Server) bool { return server.Stats != nil && server.Stats.Outstanding > 0 })
	return waiting && !sample.allApplyWrites() && age > surveyInDoubtEvery
}

// surveyWithWrites makes no writes of its own if the latest sample has seen some: they would show in the rates.
func surveyWithWrites(ctx context.Context, live *session.Session, latest Sample) Survey {
	survey := AskMembers(ctx, live)
	if latest.allApplyWrites() {
		survey.commits.seen = true
	} else {
		survey.CheckWrites(ctx, live)
	}
	return survey
}

// adoptSurvey takes a finished survey's servers. Their figures still come from polling.
func (s *sampler) adoptSurvey() {
	select {
	case s.Survey = <-s.nextSurvey:
		s.nextSurvey = nil
		s.surveyedAt = time.Now()
	default:
	}
	members := map[string]*polled{}
	for _, server := range s.Survey.Servers {
		if !server.hasNoAddress() {
			members[server.Address] = cmp.Or(s.members[server.Address], &polled{})
		}
	}
	s.members = members
}

// poll asks the servers that owe no answer. It waits for at most half an interval, but at least a second.
func (s *sampler) poll(ctx context.Context) {
	config := s.Session.Config()
	var asked []*polled
	for _, server := range s.Survey.Servers {
		member := s.members[server.Address]
		if server.hasNoAddress() || member.answer != nil {
			continue
		}
		answer := make(chan reading, 1)
		refused := member.latest.refused
		member.answer = answer
		asked = append(asked, member)
		s.start(func() { answer <- read(ctx, config, server, refused) })
	}
	wait, cancel := context.WithTimeout(ctx, max(s.Interval/2, time.Second))
	defer cancel()
	for _, member := range asked {
		select {
		case now := <-member.answer:
			member.take(now)
		case <-wait.Done():
		}
	}
	for _, member := range s.members {
		select {
		case now := <-member.answer:
			member.take(now)
		default:
		}
		// One that failed the last time keeps that failure.
		if member.answer != nil && member.latest.Role != Unreachable {
			member.load = Load{Late: true, MntrErr: member.latest.MetricsErr, ConsErr: member.latest.clientsErr}
		}
	}
}

func (p *polled) take(now reading) {
	p.load = loadBetween(p.latest, now)
	// A server that does not serve has no clients. Of a silent one we keep the last list.
	if now.clientsErr == nil || errors.Is(now.clientsErr, ErrNotServing) || errors.Is(now.clientsErr, ErrRefused) {
		p.clients = clientsBetween(p.latest, now)
		p.listedAt = now.at
	}
	p.latest = now
	p.answer = nil
}

// sumReads is nil if no server tells them.
func sumReads(loads []Load) map[string]float64 {
	if !slices.ContainsFunc(loads, func(load Load) bool { return load.reads != nil }) {
		return nil
	}
	sums := map[string]float64{}
	for _, load := range loads {
		for path, rate := range load.reads {
			sums[path] = *rounded(sums[path] + rate)
		}
	}
	return sums
}

func (s *sampler) rankClients() []Client {
	silent := func(p *polled) bool { return p.load.Late || p.load.ConsErr != nil }
	anyAnswers := false
	for _, member := range s.members {
		anyAnswers = anyAnswers || !silent(member)
	}
	var clients []Client
	for _, member := range s.members {
		for _, client := range member.clients {
			if silent(member) {
				if anyAnswers && time.Since(member.listedAt) > client.Timeout {
					continue // it has moved or expired by now
				}
				client.Stale = true
				client.Rate = nil
			}
			clients = append(clients, client)
		}
	}
	clients = latestConnections(clients)
	slices.SortStableFunc(clients, func(a, b Client) int { return cmp.Compare(b.knownRate(), a.knownRate()) })
	return clients
}
