package main

import (
	"encoding/binary"
	"io"
	"net"
	"os"
)

func pipeRing(threads, _ int) {
	readers, writers := make([]*os.File, threads), make([]*os.File, threads)
	for i := range readers {
		reader, writer, err := os.Pipe()
		readers[i], writers[i] = reader, must(writer, err)
	}
	must(writers[0].Write(make([]byte, 8)))
	result := runTeam(threads, func(self *worker) {
		next := writers[(self.index+1)%threads]
		defer next.Close()
		token := make([]byte, 8)
		for expected := uint64(self.index); ; expected += uint64(threads) {
			_, err := io.ReadFull(readers[self.index], token)
			if !running() {
				return
			}
			check(err == nil && binary.NativeEndian.Uint64(token) == expected, "token")
			self.operations++
			binary.NativeEndian.PutUint64(token, expected+1)
			must(next.Write(token))
		}
	})
	printFigure("time", result.time, "ns per hand-over")
}

func askForEchoes(self *worker, connection net.Conn, size int) {
	request, reply := make([]byte, size), make([]byte, size)
	for ; running(); self.operations++ {
		stamp := byte(self.index) + byte(self.operations)
		request[0], request[size-1] = stamp, stamp
		must(connection.Write(request))
		must(io.ReadFull(connection, reply))
		check(reply[0] == stamp && reply[size-1] == stamp, "echo")
	}
}

func echoUntilClosed(connection net.Conn, size int) {
	message := make([]byte, size)
	for {
		if _, err := io.ReadFull(connection, message); err != nil {
			return
		}
		must(connection.Write(message))
	}
}

func echo(threads, size int) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var ends []net.Conn
	for range threads / 2 {
		client := must(net.Dial("tcp", listener.Addr().String()))
		must(0, client.(*net.TCPConn).SetLinger(0)) // leaves no port in TIME_WAIT
		ends = append(ends, client, must(listener.Accept()))
	}
	result := runTeam(len(ends), func(self *worker) {
		connection := ends[self.index]
		defer connection.Close()
		if self.index%2 == 0 {
			askForEchoes(self, connection, size)
		} else {
			echoUntilClosed(connection, size)
		}
	})
	printFigure("time", result.time, "ns per round trip")
}
