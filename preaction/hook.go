// Package preaction runs SQL around the writes of each batch.
package preaction

import (
	"errors"

	"github.com/weir/weir/engine"
)

// New reads and checks the actions, without connecting.
func New(Config) (engine.Hook, error) { return nil, errors.New("actions are not supported yet") }
