package folder

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// localDisks are the file systems whose leases tell of writers alone. NFS refuses one for other reasons too.
var localDisks = []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC}

// hasWriter reports whether some process is known to have a file open for writing,
// as one has that pauses half way. The kernel then refuses a lease for reading.
// It tells only the file's owner.
func hasWriter(file *os.File) bool {
	var disk unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &disk) != nil || !slices.Contains(localDisks, uint32(disk.Type)) {
		return false
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing the file ends it too
	}
	return errors.Is(err, unix.EAGAIN)
}
