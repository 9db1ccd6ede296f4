package units

import (
	"testing"
	"time"
)

func TestDurationsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "10s": 10 * time.Second, "7d": 168 * time.Hour,
		"10 seconds": 10 * time.Second, "250": 250 * time.Millisecond, "0": 0, " 1 Minute ": time.Minute,
		"1h30m": 90 * time.Minute, "1 hour 30 minutes": 90 * time.Minute, "0.1s": 100 * time.Millisecond,
		"010": 10 * time.Millisecond, "010s": 10 * time.Second, "08s": 8 * time.Second,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "s", "-1s", "1.5", "1,5s", "1 month", "10 s x", "1s 5", "1e3", "293000d", "99999999999999999999"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q gives %v, want an error", text, got)
		}
	}
}

func TestSizesTellDecimalFromBinaryUnits(t *testing.T) {
	for text, want := range map[string]int64{
		"256MiB": 256 << 20, "256 mb": 256e6, "1g": 1 << 30, "1.5GiB": 3 << 29, "4096": 4096, "512Mi": 512 << 20,
	} {
		if got, err := ParseSize(text); err != nil || got != want {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "MiB", "-1k", "1.5", "1g 2m", "12 parsecs", "9000000t"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("%q gives %v, want an error", text, got)
		}
	}
}

func TestCountGroupsDigits(t *testing.T) {
	for n, want := range map[int64]string{0: "0", 999: "999", 1000: "1,000", -123456: "-123,456", 1234567: "1,234,567"} {
		if got := Count(n); got != want {
			t.Errorf("%d gives %s, want %s", n, got, want)
		}
	}
}

func FuzzDurationReadsBackWhatGoPrints(f *testing.F) {
	f.Add("1h 0.5 seconds")
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if err != nil {
			return
		}
		if again, err := ParseDuration(d.String()); d < 0 || err != nil || again != d {
			t.Errorf("%q gives %v, which reads back as %v, %v", text, d, again, err)
		}
	})
}
