package delta

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A receipt's positions are in txn actions whose names say most of it, so that a
// new topic or a new leader changes no other's. Beside each partition's offset are:
//
//	topic/SOURCE/TOPIC/ID          1, plus 1 if it is deleted, plus twice its epoch
//	origin/SOURCE/TOPIC/PARTITION  the origin
//	leader/SOURCE/TOPIC/PARTITION  the leader epoch plus 1, above startBits of its start
//
// These are optional: zero is the same as none. A position that they cannot
// describe stays in the receipt's text, where version 1 has them all.
const (
	offsetKind, topicKind, originKind, leaderKind = "offset/", "topic/", "origin/", "leader/"

	startBits = 40
	maxLeader = 1<<(63-startBits) - 2
)

func isOptional(name string) bool {
	return strings.HasPrefix(name, topicKind) || strings.HasPrefix(name, originKind) || strings.HasPrefix(name, leaderKind)
}

func topicName(k sink.Key) string {
	return url.PathEscape(k.Source) + "/" + url.PathEscape(k.Partition.Topic) + "/"
}

func partitionName(k sink.Key) string { return topicName(k) + strconv.Itoa(int(k.Partition.Index)) }

// splitName takes SOURCE/TOPIC/LAST apart.
func splitName(name string) (k sink.Key, last string, ok bool) {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		var err error
		if parts[i], err = url.PathUnescape(part); err != nil || len(parts) != 3 {
			return k, "", false
		}
	}
	return sink.Key{Source: parts[0], Partition: source.Partition{Topic: parts[1]}}, parts[2], true
}

// A topicState is what the positions in one topic usually share.
type topicState struct {
	id      string
	epoch   int64
	deleted bool
}

func (t topicState) number() int64 {
	if t.deleted {
		return 2 + 2*t.epoch
	}
	return 1 + 2*t.epoch
}

func packLeader(e source.LeaderEpoch) (n int64, fits bool) {
	if !e.Known {
		return 0, true
	}
	return (int64(e.Number)+1)<<startBits | e.Start, e.Number >= 0 && e.Number <= maxLeader && e.Start >= 0 && e.Start < 1<<startBits
}

func unpackLeader(n int64) source.LeaderEpoch {
	if n == 0 {
		return source.LeaderEpoch{}
	}
	return source.LeaderEpoch{Known: true, Number: int32(n>>startBits - 1), Start: n & (1<<startBits - 1)}
}

// takePositions moves out of r the positions that names can describe, once their offsets are put.
func takePositions(r *sink.Receipt, put func(name string, n int64)) {
	topics := map[string]topicState{}
	for _, k := range slices.SortedFunc(maps.Keys(r.Positions), sink.Key.Compare) {
		p, topic := r.Positions[k], topicName(k)
		state := topicState{p.TopicID, p.Epoch, p.Deleted}
		leader, fits := packLeader(p.LeaderEpoch)
		shared, known := topics[topic]
		if !fits || p.Epoch < 0 || (known && shared != state) {
			continue
		}
		if !known {
			topics[topic] = state
			put(topicKind+topic+url.PathEscape(state.id), state.number())
		}
		if leader != 0 {
			put(leaderKind+partitionName(k), leader)
		}
		if origin := r.Origins[k]; origin != 0 {
			put(originKind+partitionName(k), origin)
		}
		delete(r.Positions, k)
	}
}

// restorePositions undoes takePositions, but for the offsets. It passes to check each optional number that is not zero.
func restorePositions(r *sink.Receipt, numbers map[string]int64, prefix string, check func(name string)) {
	var keys []sink.Key
	topics := map[sink.Key]topicState{}
	for id, n := range numbers {
		name, ours := strings.CutPrefix(id, prefix)
		if ours && n != 0 && isOptional(name) {
			check(name)
		}
		kind, rest, _ := strings.Cut(name, "/")
		if !ours || (kind+"/" != offsetKind && kind+"/" != topicKind) {
			continue
		}
		switch k, last, ok := splitName(rest); {
		case !ok:
		case kind+"/" == offsetKind:
			index, _ := strconv.ParseInt(last, 10, 32) // any other name fails the check
			k.Partition.Index = int32(index)
			keys = append(keys, k)
		case n != 0:
			topics[k] = topicState{id: last, epoch: (n - 1) / 2, deleted: n%2 == 0}
		}
	}
	for _, k := range keys {
		if _, inText := r.Positions[k]; inText {
			continue
		}
		state, name := topics[sink.Key{Source: k.Source, Partition: source.Partition{Topic: k.Partition.Topic}}], partitionName(k)
		r.Positions[k] = sink.Position{TopicID: state.id, Epoch: state.epoch, Deleted: state.deleted, LeaderEpoch: unpackLeader(numbers[prefix+leaderKind+name])}
		r.Origins[k] = numbers[prefix+originKind+name]
	}
}
