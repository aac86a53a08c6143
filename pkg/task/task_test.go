package task

import "testing"

func TestConfirmedKeepsWhatA304LeavesOut(t *testing.T) {
	earlier := Validators{ETag: `"1"`, LastModified: "Monday", Digest: "aa"}
	for carried, want := range map[Validators]Validators{
		{}:                        earlier,
		{ETag: `"2"`}:             {ETag: `"2"`, LastModified: "Monday", Digest: "aa"},
		{LastModified: "Tuesday"}: {ETag: `"1"`, LastModified: "Tuesday", Digest: "aa"},
		{Digest: "of no body"}:    earlier,
	} {
		if got := carried.Confirmed(earlier); got != want {
			t.Errorf("after a 304 with %+v: got %+v, want %+v", carried, got, want)
		}
	}
}
