package preaction

import (
	"errors"
	"fmt"
)

// CheckBalance refuses the actions that a job with several workers cannot keep
// its promises for. Such a job has no first or last batch, and no log that would
// say after a crash which action is still due.
func (h *hook) CheckBalance() error {
	var errs []error
	for _, a := range h.all() {
		switch {
		case a.When != EachBatch:
			errs = append(errs, fmt.Errorf("%s belongs to a run, and with groupMode: balance workers come and go; "+
				"set when: batch, or run it apart from the job", a.name))
		case !a.inside():
			errs = append(errs, fmt.Errorf("%s is not part of a SQL sink's transaction, so with groupMode: balance a crash could "+
				"skip it or run it out of turn; put it on that sink's connection without transactional: false, or run it apart from the job", a.name))
		}
	}
	return errors.Join(errs...)
}
