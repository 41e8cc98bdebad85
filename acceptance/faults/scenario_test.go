package faults

// A step is one or more changes, made without a wait.
type step func()

// scenario takes a namespace through the creation, change, repair and removal of each kind of child.
// A stage's steps can run in any order, once the stage before has converged.
func (w *world) scenario() (stages [][]step) {
	var (
		team               *team
		edge, second, last *gateway
		kept, lost         *route
	)
	stages = [][]step{{func() {
		team = w.addTeam("team")
		edge, kept, lost = w.addGateway(team, "edge"), w.addRoute(team, w.steady), w.addRoute(team, w.steady)
	}}, {
		func() { w.deleteService(edge) },
		func() { w.scale(edge, true) },
		func() { w.changeRoute(kept) },
		func() { w.moveEndpoint(w.steady.team) },
	}, {
		func() { w.mark(edge) },
		func() { w.rotateCertificate(w.steady.team) },
	}, {
		func() { w.changeGateway(edge) },
		func() { w.changeRoute(edge.anchor) },
		func() { w.deleteRoute(lost) },
		func() { w.rotateCredential() },
	}, {
		func() { w.tamper(edge) },
		func() { w.scale(edge, false) },
		func() { second = w.addGateway(team, "second") },
		func() { w.moveEndpoint(team) },
	}, {
		func() { w.deleteGateway(edge) },
		func() { w.replaceService(second) },
		func() { w.changeRoute(w.steady.anchor) },
	}, {
		func() { w.release(second) },
		func() { w.deleteRoute(kept) },
	}, {
		func() { last = w.addGateway(team, "last") },
	}, {
		func() { w.deleteGateway(last) },
	}}
	for _, stage := range stages {
		shuffle(w.random, stage)
	}
	return stages
}

// play runs stages, and checks the cluster after each.
func (w *world) play(stages [][]step) {
	w.Helper()
	for _, stage := range stages {
		run(stage)
		w.converge()
	}
}

func run(steps []step) {
	for _, step := range steps {
		step()
	}
}
