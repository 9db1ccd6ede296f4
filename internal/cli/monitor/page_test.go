//go:build integration

package monitor

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/internal/testkit/testserver"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page in this `folder`")

func TestPromtoolAcceptsTheMetricsAndTheDocumentedRules(t *testing.T) {
	f := serve(t, "")
	f.run(orders(t, 2), "trigger: availableNow\ntransforms: [dedup: {key: n, within: 1h}]")
	f.await("rows_written_total", 2, 2)
	f.await("partition_retention_headroom_seconds", 1, 86400)
	wantDocumented(f)
	_, metrics := f.do("GET /metrics")
	check := testserver.Promtool(t, "check", "metrics")
	check.Stdin = strings.NewReader(metrics)
	if out, err := check.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}

	docs, err := os.ReadFile("../../../docs/monitoring.md")
	rules := filepath.Join(t.TempDir(), "rules.yaml")
	if err == nil {
		err = os.WriteFile(rules, regexp.MustCompile("groups:[^`]*").Find(docs), 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	if out, err := testserver.Promtool(t, "check", "rules", rules).CombinedOutput(); err != nil || strings.Contains(string(out), " 0 rules") {
		t.Errorf("%v\n%s", err, out)
	}
}

func text(selector string) string {
	return fmt.Sprintf("document.querySelector(%q).textContent", selector)
}

func howMany(selector string) string {
	return fmt.Sprintf("document.querySelectorAll(%q).length", selector)
}

func TestThePage(t *testing.T) {
	b := testserver.NewBrowser(t)
	c, f := orders(t, 2000), serve(t, "")
	f.run(c, hourly+"trigger: 3650d")
	f.await("state_groups", 2, 2)
	var backlog []kafkatest.Record
	for i := range int32(600) {
		backlog = append(backlog, anHourAgo(i*i%1999), anHourAgo(1234))
	}
	c.Produce("t", backlog...)
	f.await("lag_records", 1200, 1200)
	b.Open(f.URL())

	// It shows the job, and markup stays text.
	b.Await(text("#state"), "running")
	b.Await(text("#notes"), markup)
	b.Await(text("#rejections")+`.includes("<img src=x")`, "true")
	b.Await(howMany("main img, main b"), "0")
	b.Await(howMany("#rate path.line, #lag path.line, #stages .bar.write"), "3")
	b.Await(text("#tiles div:nth-child(2) .figure"), "1.2K")
	b.Await(text("#batches tbody td"), "0")
	b.Await(text("#stateTiles div:nth-child(1)"), "Groups2held by aggregates")
	b.Await(text("#stateTiles div:nth-child(3)"), "Watermark00:00:02UTC on 1970-01-01")

	// Of 2,000 partitions it maps all, and lists the worst first.
	b.Await(howMany("#heat i"), "2000")
	b.Await(text("#partitions tbody td"), "t/1234")
	var backgrounds []string
	for _, look := range []struct {
		scheme string
		width  int
	}{{"dark", 390}, {"dark", 1280}, {"light", 1280}} {
		b.Call("Emulation.setEmulatedMedia", fmt.Sprintf(`{"features":[{"name":"prefers-color-scheme","value":%q}]}`, look.scheme), nil)
		b.Call("Emulation.setDeviceMetricsOverride", fmt.Sprintf(`{"width":%d,"height":1400,"deviceScaleFactor":1,"mobile":false}`, look.width), nil)
		b.Await("new Promise(requestAnimationFrame).then(() => document.documentElement.scrollWidth <= innerWidth)", "true")
		backgrounds = append(backgrounds, b.Eval("getComputedStyle(document.body).backgroundColor"))
		if *screenshots != "" {
			var shot struct{ Data []byte }
			b.Call("Page.captureScreenshot", "{}", &shot)
			if err := os.WriteFile(filepath.Join(*screenshots, fmt.Sprint(look.scheme, look.width, ".png")), shot.Data, 0o666); err != nil {
				t.Fatal(err)
			}
		}
	}
	if backgrounds[1] == backgrounds[2] {
		t.Errorf("dark and light are both %s", backgrounds[1])
	}
	b.Eval(`document.querySelector("#partitions th button").click(), document.querySelector("#next").click()`)
	b.Await(text("#partitions tbody td"), "t/10")
	b.Eval(`document.querySelector("#heat").children[7].click()`)
	b.Await(howMany("#partitions tbody tr")+"+"+text("#partitions tbody td"), "1t/7")

	// It loads nothing from elsewhere, and its policy would let it do neither that nor parse markup.
	b.Await(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`, "true")
	if len(b.Complaints) > 0 {
		t.Errorf("%s", b.Complaints)
	}
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>another site</p>") }))
	defer other.Close()
	b.Await(fmt.Sprintf(`fetch(%q, {mode: "no-cors"}).then(() => "loaded", () => "refused")`, other.URL), "refused")
	b.Await(`Promise.resolve().then(() => document.body.innerHTML = "<b>").catch(e => e.name)`, "TypeError")

	// Neither another site's page nor one under a name that points here reads or stops the job.
	for _, site := range []string{other.URL, strings.Replace(other.URL, "127.0.0.1", "other.test", 1)} {
		b.Open(site)
		b.Await("location.origin + "+text("p"), site+"another site")
		b.Await(fmt.Sprintf(`fetch(%q).then(() => "read", () => "refused")`, f.URL()+"v1/status"), "refused")
		b.Eval(fmt.Sprintf(`fetch(%q, {method: "POST", mode: "no-cors"})`, f.URL()+"v1/stop"))
	}
	b.Open(strings.Replace(f.URL(), "127.0.0.1", "other.test", 1))
	b.Await(text("#state"), "offline")
	b.Await(`fetch("v1/stop", {method: "POST"}).then(r => r.status)`, "403")
	if f.stopping.Err() != nil {
		t.Fatal("another site stopped the job")
	}

	// Its own button does, and it then says that the job is gone.
	b.Open(f.URL())
	b.Await(text("#state"), "running")
	b.Eval(`window.confirm = () => true, document.querySelector("#stop").click()`)
	b.Await(text("#state"), "stopping")
	f.await("ready", 0, 0)
	f.Close()
	b.Await(text("#state"), "offline")

	// With a token, it asks for it.
	f = serve(t, testToken)
	f.run(orders(t, 1), "")
	b.Open(f.URL())
	b.Await(text("#state"), "locked")
	const login = `document.querySelector("#token").value = %q, document.querySelector("#login button").click()`
	b.Eval(fmt.Sprintf(login, "wrong"))
	b.Await(text("#alerts"), "That is not the job's token.")
	b.Eval(fmt.Sprintf(login, testToken))
	b.Await(text("#job"), "orders")
}

func TestEachFigureOfThePageIsWhatItSays(t *testing.T) {
	b := testserver.NewBrowser(t)
	b.Open(serveUntidy(t).URL())
	b.Await(text("#tiles div:nth-child(5)"), "Rows written0to 1 sink in 1 batch")
	b.Await(`/[0-9] B read$/.test(`+text("#tiles div:first-child")+")", "true")
	b.Await(text("#sources tbody tr:last-child td:last-child"), "<b>, s.q")
	b.Await(text("#sinks tbody tr:last-child")+`.endsWith("(dead letters)2––––")`, "true")
	b.Await(text("#alerts")+`.startsWith("3 left rows wait in a join")`, "true")
}
