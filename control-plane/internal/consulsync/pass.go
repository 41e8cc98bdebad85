package consulsync

import "cmp"

// pass is one comparison of an area with what is wanted.
type pass struct {
	wanted
	found map[Key]*Status
	// halted ends the pass, and concerns every Gateway.
	halted *Fault
	// again asks for another pass even if nothing changes.
	again bool
	// trouble is the first failure, for the log: that of a Gateway that is gone shows nowhere else.
	trouble Fault
}

func (p *pass) status(key Key) *Status {
	if p.found[key] == nil {
		p.found[key] = &Status{}
	}
	return p.found[key]
}

// retry notes a failure. If Consul is unreachable the pass halts, or each further request would wait for its timeout.
func (p *pass) retry(fault Fault) {
	p.again, p.trouble = true, cmp.Or(p.trouble, fault)
	if fault.Reason == Unreachable {
		p.halted = cmp.Or(p.halted, &fault)
	}
}

// halt notes a failure that leaves nothing to compare with.
func (p *pass) halt(fault Fault) {
	p.retry(fault)
	p.halted = cmp.Or(p.halted, &fault)
}

// fail notes a failure of one Gateway. Only its first in an area is told.
func (p *pass) fail(key Key, fault Fault) {
	p.retry(fault)
	if status := p.status(key); len(status.Faults) == 0 {
		status.Faults = []Fault{fault}
	}
}

// note keeps the first fault of a listener or a route.
func note(faults *map[string]Fault, key string, fault Fault) {
	if *faults == nil {
		*faults = map[string]Fault{}
	}
	(*faults)[key] = cmp.Or((*faults)[key], fault)
}

// write makes a request that changes something, unless the pass has halted. It returns nil if that went well.
func (c *client) write(p *pass, key Key, reason Reason, what string, request func() error) *Fault {
	if p.halted != nil {
		return p.halted
	}
	if err := request(); err != nil {
		fault := c.explain(err, reason, what)
		p.retry(fault)
		return &fault
	}
	c.log.V(1).Info("Wrote to Consul", "gateway", key.String(), "request", what)
	return nil
}

// must is write, for a request whose failure is the Gateway's.
func (c *client) must(p *pass, key Key, reason Reason, what string, request func() error) {
	if fault := c.write(p, key, reason, what, request); fault != nil {
		p.fail(key, *fault)
	}
}
