package faults

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/gatewright/gatewright/acceptance/internal/rig"
)

var (
	folderFlag = flag.String("folder", "", "where configuration and logs go")
	crds       = flag.String("crds", "", "the folder of the Gateway API CRDs")
	firstSeed  = flag.Uint64("seed", 1, "the first seed")
	seeds      = flag.Uint64("seeds", 1, "how many seeds each test runs")
	stall      = flag.Bool("stall", false, "let the random failures leave writes unanswered too, which takes 30 s each")
	soak       = flag.Duration("soak", 0, "run the soak for this long, and no other test")
	patience   = flag.Duration("patience", 3*time.Minute, "how long to wait for a condition")
)

// The tests take turns on one cluster.
var (
	folder  rig.Folder
	cluster rig.Cluster
	// collectors are the garbage collector and the namespace controller.
	collectors rig.Process
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *seeds == 0 {
		log.Fatal("-seeds 0 would test nothing: use at least 1")
	}
	choice := "test.skip"
	if *soak > 0 {
		choice = "test.run"
	}
	if err := flag.Set(choice, "^TestSoak"); err != nil {
		log.Fatal(err)
	}
	// The first process of a PID namespace must end itself.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	go func() { log.Fatal(<-signals) }()

	folder = rig.Folder(*folderFlag)
	if err := startCluster(context.Background()); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// eachSeed runs a test in a new world for each seed.
func eachSeed(t *testing.T, test func(*world)) {
	name := t.Name()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("seed %d failed; the logs are in %s. To repeat it: acceptance/faults/run -test.run '^%s$' -seed %d -stall=%t -soak %s",
						seed, folder, name, seed, *stall, *soak)
				}
			})
			test(newWorld(t, seed))
		})
	}
}
