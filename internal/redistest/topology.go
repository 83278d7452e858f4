package redistest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Cluster is a Redis Cluster of three masters.
type Cluster struct {
	// Replicas holds those that AddReplica started.
	Masters, Replicas []*Server

	dir  string
	args []string
}

// StartCluster runs a cluster under dir, and returns once every node serves it. Each server gets args.
func StartCluster(dir string, args ...string) (*Cluster, error) {
	c := &Cluster{dir: dir, args: args}
	if err := c.form(); err != nil {
		c.Kill()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) form() error {
	const masters, slots = 3, 16384
	for i := range masters {
		node, err := c.join(i + 1)
		if err != nil {
			return err
		}
		c.Masters = append(c.Masters, node)
		if _, err := node.Do("cluster", "addslotsrange", i*slots/masters, (i+1)*slots/masters-1); err != nil {
			return err
		}
	}
	for _, node := range c.Masters {
		if err := node.await("cluster_state:ok", "cluster", "info"); err != nil {
			return err
		}
	}
	return nil
}

// join starts a node and introduces it to the masters.
func (c *Cluster) join(epoch int) (*Server, error) {
	var busPort string
	dir := filepath.Join(c.dir, fmt.Sprint("node", len(c.Masters)+len(c.Replicas)))
	node, err := start(dir, func(port string) (all []string, err error) {
		busPort, err = freePort()
		all = append(baseArgs(dir, port), "--cluster-enabled", "yes", "--cluster-port", busPort)
		return append(all, c.args...), err
	})
	if err != nil {
		return nil, err
	}
	_, err = node.Do("cluster", "set-config-epoch", epoch)
	for _, master := range c.Masters {
		_, meetErr := master.Do("cluster", "meet", loopback, node.port, busPort)
		err = errors.Join(err, meetErr)
	}
	if err != nil {
		node.Kill()
		return nil, err
	}
	return node, nil
}

// AddReplica starts a replica of master, and returns once it can take over.
func (c *Cluster) AddReplica(master *Server) (*Server, error) {
	id, err := master.Do("cluster", "myid")
	if err != nil {
		return nil, err
	}
	node, err := c.join(0)
	if err != nil {
		return nil, err
	}
	c.Replicas = append(c.Replicas, node)
	if err := node.await("OK", "cluster", "replicate", id); err != nil {
		return nil, err
	}
	for _, voter := range c.Masters {
		if err := voter.await(node.Addr, "cluster", "replicas", id); err != nil {
			return nil, err
		}
	}
	return node, node.await("master_link_status:up", "info", "replication")
}

// URL is the cluster's address as redisstore.Open takes it.
func (c *Cluster) URL() string { return "redis+cluster://" + addresses(c.Masters) }

// Kill ends every server.
func (c *Cluster) Kill() { kill(slices.Concat(c.Masters, c.Replicas)) }

// MasterName is the name under which the sentinels know their master.
const MasterName = "main"

// Sentinel is a master, its replica and three sentinels. Killing Master makes them promote Replica.
type Sentinel struct {
	Master, Replica *Server
	Sentinels       []*Server
}

// StartSentinel runs the five servers under dir, and returns once a failover can succeed. The two data servers get args.
func StartSentinel(dir string, args ...string) (*Sentinel, error) {
	s := &Sentinel{}
	if err := s.form(dir, args); err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

const sentinelConfig = `bind %[1]s
port %[2]s
dir %[3]q
sentinel monitor %[4]s %[1]s %[5]s 2
sentinel down-after-milliseconds %[4]s 2000
sentinel failover-timeout %[4]s 5000
`

func (s *Sentinel) form(dir string, args []string) (err error) {
	if s.Master, err = Start(filepath.Join(dir, "master"), args...); err != nil {
		return err
	}
	replicaArgs := append([]string{"--replicaof", loopback, s.Master.port}, args...)
	if s.Replica, err = Start(filepath.Join(dir, "replica"), replicaArgs...); err != nil {
		return err
	}
	if err := s.Replica.await("master_link_status:up", "info", "replication"); err != nil {
		return err
	}
	for i := range 3 {
		nodeDir := filepath.Join(dir, fmt.Sprint("sentinel", i))
		node, err := start(nodeDir, func(port string) ([]string, error) {
			path := filepath.Join(nodeDir, "sentinel.conf")
			config := fmt.Appendf(nil, sentinelConfig, loopback, port, nodeDir, MasterName, s.Master.port)
			return []string{path, "--sentinel"}, os.WriteFile(path, config, 0o600)
		})
		if err != nil {
			return err
		}
		s.Sentinels = append(s.Sentinels, node)
	}
	for _, node := range s.Sentinels {
		if err := node.await("slaves=1,sentinels=3", "info", "sentinel"); err != nil {
			return err
		}
	}
	return nil
}

// URL is the sentinels' address as redisstore.Open takes it.
func (s *Sentinel) URL() string {
	return "redis+sentinel://" + addresses(s.Sentinels) + "/" + MasterName
}

// Kill ends every server.
func (s *Sentinel) Kill() { kill(append([]*Server{s.Master, s.Replica}, s.Sentinels...)) }

func addresses(servers []*Server) string {
	var all []string
	for _, server := range servers {
		all = append(all, server.Addr)
	}
	return strings.Join(all, ",")
}

func kill(servers []*Server) {
	for _, server := range servers {
		if server != nil {
			server.Kill()
		}
	}
}
