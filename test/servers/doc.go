// Package servers runs fleets on servers as people have them: old, shared, limited, clustered or short of disk.
package servers
