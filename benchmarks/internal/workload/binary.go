package workload

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

const eventAvroSchema = `{"type": "record", "name": "Event", "fields": [` +
	`{"name": "event_id", "type": "string"}, {"name": "user_id", "type": "long"}, {"name": "event_type", "type": "string"}, ` +
	`{"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}}, {"name": "country", "type": "string"}, ` +
	`{"name": "url", "type": "string"}, {"name": "user_agent", "type": "string"}, {"name": "price", "type": "double"}, ` +
	`{"name": "quantity", "type": "int"}, {"name": "is_mobile", "type": "boolean"}]}`

const eventProtobufSchema = `syntax = "proto3"; import "google/protobuf/timestamp.proto"; message Event { ` +
	`string event_id = 1; int64 user_id = 2; string event_type = 3; google.protobuf.Timestamp ts = 4; string country = 5; ` +
	`string url = 6; string user_agent = 7; double price = 8; int32 quantity = 9; bool is_mobile = 10; }`

// typed parses a field of an event. Its text is well-formed, since event made it.
func (f field) typed() (value any) {
	switch f.key {
	case "user_id", "quantity":
		value, _ = strconv.ParseInt(f.value, 10, 64)
	case "price":
		value, _ = strconv.ParseFloat(f.value, 64)
	case "ts", "login_ts":
		value, _ = time.Parse(time.RFC3339, f.value)
	case "is_mobile":
		value = f.value == "true"
	default:
		value = f.value
	}
	return value
}

func appendAvroEvent(dst []byte, r *rand.Rand, i int) []byte {
	for _, f := range event(r, i) {
		switch v := f.typed().(type) {
		case string:
			dst = append(binary.AppendVarint(dst, int64(len(v))), v...)
		case int64:
			dst = binary.AppendVarint(dst, v)
		case time.Time:
			dst = binary.AppendVarint(dst, v.UnixMilli())
		case float64:
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(v))
		case bool:
			dst = append(dst, byte(protowire.EncodeBool(v)))
		}
	}
	return dst
}

// appendProtobufEvent leaves out zeros, as proto3's serializers do.
func appendProtobufEvent(dst []byte, r *rand.Rand, i int) []byte {
	for j, f := range event(r, i) {
		number := protowire.Number(j + 1)
		switch v := f.typed().(type) {
		case string:
			dst = protowire.AppendString(protowire.AppendTag(dst, number, protowire.BytesType), v)
		case int64:
			dst = appendVarintField(dst, number, uint64(v))
		case time.Time:
			body := appendVarintField(appendVarintField(make([]byte, 0, 16), 1, uint64(v.Unix())), 2, uint64(v.Nanosecond()))
			dst = protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), body)
		case float64:
			if v != 0 {
				dst = protowire.AppendFixed64(protowire.AppendTag(dst, number, protowire.Fixed64Type), math.Float64bits(v))
			}
		case bool:
			dst = appendVarintField(dst, number, protowire.EncodeBool(v))
		}
	}
	return dst
}

func appendVarintField(dst []byte, number protowire.Number, v uint64) []byte {
	if v == 0 {
		return dst
	}
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), v)
}
