package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gatewright/gatewright/control-plane/internal/requirements"
)

const syncTimeout = 2 * time.Minute

// health answers the probes, and says in the log what the controller is doing.
type health struct {
	options Options
	cache   cache.Cache
	monitor *requirements.Monitor
	log     logr.Logger

	synced chan struct{}
	wedged atomic.Int32

	mu        sync.Mutex
	announced bool
	classes   []string
}

func (h *health) ready(request *http.Request) error {
	select {
	case <-h.synced:
		return errors.Join(h.monitor.Err(), h.alive(request))
	default:
		return errors.New("the caches have not synced")
	}
}

func (h *health) alive(*http.Request) error {
	if n := h.wedged.Load(); n > 0 {
		return fmt.Errorf("%d reconciles have outlived their deadline", n)
	}
	return nil
}

// track notices a reconcile that ignores its deadline. Go cannot end it, so the
// liveness probe asks for a restart.
func (h *health) track(inner reconcile.Reconciler) reconcile.Reconciler {
	gauge := wedgedWorkers.WithLabelValues(string(h.options.Name))
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		count := func(delta int32) {
			h.wedged.Add(delta)
			gauge.Add(float64(delta))
		}
		alarm := time.AfterFunc(2*h.options.Timeout, func() {
			count(1)
			log.FromContext(ctx).Error(context.DeadlineExceeded, "a worker is wedged; failing the liveness probe", "deadline", h.options.Timeout)
		})
		defer func() {
			if !alarm.Stop() {
				count(-1)
			}
		}()
		return inner.Reconcile(ctx, request)
	})
}

// announceClasses logs the served classes, at first and whenever they change.
func (h *health) announceClasses(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var list gatewayv1.GatewayClassList
	if err := h.cache.List(ctx, &list); err != nil {
		return err
	}
	var classes []string
	for _, class := range list.Items {
		if class.Spec.ControllerName == h.options.Name {
			classes = append(classes, class.Name)
		}
	}
	slices.Sort(classes)
	if h.announced && slices.Equal(classes, h.classes) {
		return nil
	}
	h.announced, h.classes = true, classes
	servedClasses.WithLabelValues(string(h.options.Name)).Set(float64(len(classes)))
	if len(classes) == 0 {
		// logr has no warnings; an error without a cause stands for one.
		h.log.Error(nil, "no GatewayClass names this controller, so it serves no Gateway; create one, or set gatewayClass.create",
			"controllerName", h.options.Name)
		return nil
	}
	h.log.Info("serving GatewayClasses", "classes", classes)
	return nil
}
