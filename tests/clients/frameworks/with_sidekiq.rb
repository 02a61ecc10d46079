# Sidekiq. It keeps no results, so its jobs push theirs to lists.
require "sidekiq"
require "sidekiq/api"

settings = { url: "redis://127.0.0.1:#{ENV.fetch("RINGTIDE_PORT")}" }
Sidekiq.configure_client { |config| config.redis = settings }
Sidekiq.configure_server { |config| config.redis = settings }
Sidekiq.options[:poll_interval_average] = 0.2

class Job
  include Sidekiq::Worker

  def report(list, value) = Sidekiq.redis { |redis| redis.rpush(list, value) }
end

class Square < Job
  def perform(number) = report("squares", number * number)
end

class Now < Job
  def perform = report("now", Time.now.to_f)
end

class Flaky < Job
  def perform
    raise "the first attempt fails" if Sidekiq.redis { |redis| redis.incr("attempts") } == 1

    report("flaky", "second attempt")
  end
end

def take(list) = Sidekiq.redis { |redis| redis.blpop(list, timeout: 90) }.last

def expect(got, wanted) = got == wanted || abort("got #{got.inspect}, wanted #{wanted.inspect}")

if $PROGRAM_NAME == __FILE__
  20.times { |number| Square.perform_async(number) }
  expect(Array.new(20) { take("squares").to_i }.sort, Array.new(20) { |number| number * number })
  sent_at = Time.now.to_f
  Now.perform_in(2)
  Flaky.perform_async
  # Its own pause before a retry is 15 seconds or more, so this presses "Retry Now".
  sleep 0.05 while Sidekiq::RetrySet.new.size.zero?
  Sidekiq::RetrySet.new.retry_all
  expect(take("flaky"), "second attempt")
  expect(take("now").to_f - sent_at >= 2, true)
  expect(Sidekiq::Stats.new.processes_size, 1)
end
