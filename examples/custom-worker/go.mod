module example.com/custom-worker

go 1.26.0

require github.com/fetchpoint/fetchpoint v0.0.0

replace github.com/fetchpoint/fetchpoint => ../..
