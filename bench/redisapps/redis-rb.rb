# frozen_string_literal: true

# Numbers invoices with redis-rb. goredis/main.go says what all these programs do.
# Its time-out is longer than a node waits for a leader, so only the node can end the connection.
require 'redis'

sentinels = ENV.fetch('SENTINELS').split(',').map do |address|
  host, port = address.split(':')
  { host: host, port: Integer(port) }
end
password = ENV.fetch('PASSWORD')
redis = Redis.new(url: 'redis://mymaster', sentinels: sentinels, password: password.empty? ? nil : password, timeout: 30)

ways = [
  ->(keys) { [redis.incr(keys.first)] },
  ->(keys) { redis.multi { |transaction| keys.each { |key| transaction.incr(key) } } },
  ->(keys) { redis.pipelined { |pipeline| keys.each { |key| pipeline.incr(key) } } }
]

$stdout.sync = true
0.step do |turn|
  keys = [turn, turn + 1].map { |n| "invoice:tenant#{n % 5}:2026" }
  begin
    ways.each do |way|
      way.call(keys).zip(keys) { |number, key| puts "#{(Time.now.to_f * 1000).to_i} #{key} #{number}" }
    end
  rescue Redis::BaseError => e
    warn "error: #{e.inspect}"
  end
  sleep 0.01
end
