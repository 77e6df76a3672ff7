package history

import "sort"

// list is a gap buffer. Observations apply in order of time, so each insertion is
// near the one before it, and all of them together take linear time.
type list[T any] struct {
	// head has the items before the gap, and tail those after it in reverse order.
	head, tail []T
}

func (l *list[T]) len() int { return len(l.head) + len(l.tail) }

func (l *list[T]) at(i int) T {
	if i < len(l.head) {
		return l.head[i]
	}
	return l.tail[l.len()-1-i]
}

// search returns the first position whose item satisfies f, which must hold for all later ones too.
func (l *list[T]) search(f func(T) bool) int {
	return sort.Search(l.len(), func(i int) bool { return f(l.at(i)) })
}

func (l *list[T]) insert(i int, item T) {
	l.moveGap(i)
	l.head = append(l.head, item)
}

func (l *list[T]) remove(i int) {
	l.moveGap(i + 1)
	l.head = l.head[:i]
}

// cut removes the items from a position on, and returns them. They are valid until the next insertion.
func (l *list[T]) cut(i int) []T {
	all := l.all()
	l.head = all[:i]
	return all[i:]
}

// all returns the items, which are valid until the list changes.
func (l *list[T]) all() []T {
	l.moveGap(l.len())
	return l.head
}

// set replaces the items.
func (l *list[T]) set(items []T) { l.head, l.tail = items, l.tail[:0] }

func (l *list[T]) clear() { l.set(l.head[:0]) }

func (l *list[T]) moveGap(i int) {
	for len(l.head) > i {
		moveLast(&l.head, &l.tail)
	}
	for len(l.head) < i {
		moveLast(&l.tail, &l.head)
	}
}

func moveLast[T any](from, to *[]T) {
	last := len(*from) - 1
	*to = append(*to, (*from)[last])
	*from = (*from)[:last]
}

// arena hands out values without an allocation for each. They are valid until it is cleared.
type arena[T any] struct{ items []T }

func (a *arena[T]) add(item T) *T {
	if len(a.items) == cap(a.items) {
		a.items = make([]T, 0, 2*cap(a.items)+8)
	}
	a.items = append(a.items, item)
	return &a.items[len(a.items)-1]
}

func (a *arena[T]) clear() { a.items = a.items[:0] }
