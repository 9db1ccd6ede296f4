package aggregate

import "unsafe"

// lists holds a list for each group in one slice, so that a new group allocates
// nothing and the collector has nothing to scan. A list that outgrows its place
// moves to one of twice the size.
type lists[T any] struct {
	spans []span
	arena []T
}

type span struct{ at, len, cap int }

func (l *lists[T]) resize(n int) {
	l.spans = resized(l.spans, n)
	if n == 0 {
		l.arena = l.arena[:0]
	}
}

func (l *lists[T]) size() int {
	var element T
	return 24*len(l.spans) + int(unsafe.Sizeof(element))*len(l.arena)
}

// get gives a group's list, until any list next grows.
func (l *lists[T]) get(group int32) []T {
	s := l.spans[group]
	return l.arena[s.at : s.at+s.len : s.at+s.cap]
}

// setLen cuts a list, or lengthens it with whatever its place holds.
func (l *lists[T]) setLen(group int32, n int) []T {
	l.reserve(group, n)
	l.spans[group].len = n
	return l.get(group)
}

// reserve makes room for a list of n.
func (l *lists[T]) reserve(group int32, n int) {
	s := &l.spans[group]
	if n <= s.cap {
		return
	}
	if s.at+s.cap != len(l.arena) {
		at := len(l.arena)
		l.arena = append(l.arena, l.get(group)...)
		s.at = at
	}
	s.cap = max(n, 2*s.cap)
	l.arena = resized(l.arena, s.at+s.cap)
}

func (l *lists[T]) add(group int32, elements ...T) {
	n := l.spans[group].len
	copy(l.setLen(group, n+len(elements))[n:], elements)
}
