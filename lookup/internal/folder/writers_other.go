//go:build !linux

package folder

import "os"

// hasWriter cannot tell here.
func hasWriter(*os.File) bool { return false }
