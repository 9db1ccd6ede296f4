package parquet

import (
	"context"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/sparklog"
	"github.com/weir/weir/sink"
)

// beginSparkLog lists the files that the folder held before it had Spark's log,
// which would otherwise hide them.
func (s *folderSink) beginSparkLog(ctx context.Context, head *sink.Receipt) error {
	files, err := s.firstFiles(ctx, head, s.owner.Begins == withAllFiles)
	if err != nil {
		return err
	}
	s.config.Logger.Info("listing the folder's files in Spark's log", "files", len(files), "sink", s.String())
	if err := s.settleFolders(ctx, files); err != nil {
		return err
	}
	if err := s.spark.Begin(ctx, head.BatchID, files); err != nil {
		return err
	}
	done := *s.owner
	done.Begins = ""
	return s.saveOwner(ctx, &done, s.store.Put)
}

// firstFiles returns the files for the log's first entry: those that a manifest
// names and that are still there, and with all set any others too.
func (s *folderSink) firstFiles(ctx context.Context, head *sink.Receipt, all bool) ([]sparklog.File, error) {
	names, err := datafile.List(ctx, s.store)
	if err != nil {
		return nil, err
	}
	listed, err := s.spark.Names(ctx)
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	err = s.eachManifest(ctx, func(m *manifest) (err error) {
		var lost bool
		if m.Receipt.Job == head.Job {
			lost, err = s.superseded(ctx, m)
		}
		for _, f := range m.Files {
			sizes[f.Path], listed[f.Path] = f.Bytes, lost || listed[f.Path]
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var files []sparklog.File
	for _, name := range names {
		size, committed := sizes[name]
		if listed[name] || (!committed && !all) {
			continue
		}
		if !committed {
			content, err := s.store.Get(ctx, name)
			if err != nil {
				return nil, err
			}
			size = int64(len(content))
		}
		files = append(files, sparklog.File{Name: name, Size: size})
	}
	return files, nil
}

// eachManifest passes on those of every job. It passes over missing ones.
func (s *folderSink) eachManifest(ctx context.Context, use func(*manifest) error) error {
	chains, err := listChains(ctx, s.store)
	for i := 0; i < len(chains) && err == nil; i++ {
		_, err = walkChain(ctx, s.store, chains[i], 0, readable(use))
	}
	return err
}
