package parquetscan

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/s3test"
)

func TestALargeObjectIsReadInRanges(t *testing.T) {
	type row struct {
		ID   int64
		Text string `parquet:",plain"`
	}
	folder := s3test.New(t)
	table := must(storage.Open(folder.URL("table")))(t)
	must(0, table.Put(t.Context(), "large", foreignFile(t, row{7, strings.Repeat("x", 5<<20)})))(t)
	var whole atomic.Bool
	folder.Meddle(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.Method == http.MethodGet && r.Header.Get("Range") == "" {
			whole.Store(true)
		}
		store.ServeHTTP(w, r)
	})
	// A shallow clone names the file by its URL.
	store, name, err := storage.Resolve(must(storage.Open(folder.URL("clone")))(t), table.Path("large"))
	var got string
	must(0, Read(t.Context(), must(store, err)(t), name, func(f *File) error {
		return f.Records(t.Context(), Options{Schema: must(f.Schema("ID"))(t)}, func(rec arrow.Record, _ int64) error {
			got += rec.Column(0).String()
			return nil
		})
	}))(t)
	if got != "[7]" || whole.Load() {
		t.Errorf("got %s; the whole object was fetched: %v", got, whole.Load())
	}
}
