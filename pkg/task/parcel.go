package task

import (
	"encoding/binary"
	"encoding/json"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// MaxParcelTasks is the most tasks that one message may hold.
const MaxParcelTasks = 10_000

// SplitParcel cuts a message from a task subject into its encoded tasks, for DecodeTask.
// A message that is not a well-formed list comes back whole, as one task that will fail to decode.
func SplitParcel(message []byte) [][]byte {
	tasks := splitList(message)
	if len(tasks) == 0 || len(tasks) > MaxParcelTasks {
		if isJSON(message) {
			message = trimJSON(message)
		}
		return [][]byte{message}
	}
	return tasks
}

func splitList(message []byte) (tasks [][]byte) {
	if isJSON(message) {
		var list []json.RawMessage
		if message = trimJSON(message); message[0] != '[' || json.Unmarshal(message, &list) != nil {
			return nil
		}
		for _, item := range list {
			tasks = append(tasks, item)
		}
		return tasks
	}
	count, rest, err := skipHead(message)
	if err != nil || !isList(message[0]) || count > MaxParcelTasks {
		return nil
	}
	tasks = make([][]byte, count)
	for i := range tasks {
		// One task that nests too deep should not spoil the others: DecodeTask has the real limit.
		after, err := skipValue(rest, 16*MaxNesting)
		if err != nil {
			return nil
		}
		tasks[i], rest = rest[:len(rest)-len(after)], after
	}
	if len(rest) > 0 {
		return nil
	}
	return tasks
}

// AppendParcel appends a message that holds count tasks, given as AppendTask wrote them one after another.
func AppendParcel(out []byte, count int, tasks []byte) []byte {
	return append(binary.BigEndian.AppendUint16(append(out, msgpcode.Array16), uint16(count)), tasks...)
}
