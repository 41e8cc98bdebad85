// Command bench measures Gatewright beside its peers, and prints Markdown tables.
// Run it with `make bench`; docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// lifetime ends a run that hangs.
const lifetime = 20 * time.Minute

type options struct {
	folder, crds, only      string
	rounds, samples, routes int
	duration                time.Duration
}

// A section is one experiment. They run in order, on one rig.
type section struct {
	name string
	run  func(context.Context, *rig) ([]table, error)
}

// The routes only grow, so the section that needs few comes first.
var sections = []section{
	{"changes", measureChanges},
	{"throughput", measureThroughput},
}

func main() {
	var o options
	flag.StringVar(&o.folder, "folder", "", "where configuration and logs go")
	flag.StringVar(&o.crds, "crds", "", "the folder of the Gateway API CRDs")
	flag.StringVar(&o.only, "only", "", "run just this section: changes or throughput")
	flag.IntVar(&o.rounds, "rounds", 5, "rounds of wrk for each proxy")
	flag.DurationVar(&o.duration, "duration", 3*time.Second, "the length of a round, in whole seconds")
	flag.IntVar(&o.samples, "samples", 15, "routes to time for each gateway and size")
	flag.IntVar(&o.routes, "routes", 5000, "the routes of the large configuration")
	flag.Parse()
	log.SetFlags(log.Ltime)
	if err := run(o); err != nil {
		log.Fatalf("%v; the logs are in %s", err, o.folder)
	}
}

func run(o options) error {
	chosen := slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return o.only != "" && s.name != o.only })
	switch {
	case os.Getpid() != 1:
		return errors.New("this changes the network, so it runs only in the namespaces that `make bench` makes")
	case len(chosen) == 0:
		return fmt.Errorf("-only %q: there is no such section; see -help", o.only)
	case o.rounds < 1 || o.samples < 1 || o.duration < time.Second || o.routes <= fewRoutes:
		return fmt.Errorf("use at least one round of one second, one sample, and more than %d routes", fewRoutes)
	}
	ctx, release := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, lifetime)
	defer cancel()

	r, err := newRig(ctx, o)
	if err != nil {
		return err
	}
	fmt.Println(strings.Join(r.describe(ctx), "; ") + ".")
	for _, s := range chosen {
		tables, err := s.run(ctx, r)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		for _, t := range tables {
			fmt.Print("\n", t)
		}
	}
	return nil
}
