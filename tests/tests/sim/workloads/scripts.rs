//! Scripts that pay from one account to another, whose key they may not have declared.
//!
//! Each first counts itself in a key that it did declare. So one that is undone in part, or run
//! twice, breaks a sum.

use std::rc::Rc;

use ringtide_tests::Reply;

use super::{Workload, depth, repeat};
use crate::client::{Connection, Outcome};
use crate::dump::Dump;
use crate::world::{Sim, TaskId};

const PAY: &str = "redis.call('INCRBY', KEYS[1], -1) \
    for _ = 1, ARGV[2] do os.clock() end \
    return redis.call('RPUSH', ARGV[1], 'coin')";
const SUM: &str = "local sum = 0 for index = 1, #ARGV, 2 do \
    sum = sum + (redis.call('GET', ARGV[index]) or 0) + redis.call('LLEN', ARGV[index + 1]) \
    end return sum";

pub struct Scripts {
    /// A count of the coins that have left, below zero, and a list of those that have come.
    accounts: Vec<[String; 2]>,
}

impl Scripts {
    pub fn new(sim: &Sim) -> Self {
        let account = |_| [sim.new_key("paid"), sim.new_key("coins")];
        Self {
            accounts: (0..3).map(account).collect(),
        }
    }

    /// A new text has yet to be found out, and so is tried on its declared shards first.
    fn payment(&self, sim: &Sim) -> String {
        let ([from, _], [_, to]) = (sim.choose(&self.accounts), sim.choose(&self.accounts));
        let text = format!("{PAY} -- {}", sim.pick(..50));
        // So many calls make it pause.
        let idle_loops = if sim.one_in(30) { 600 } else { 0 };
        match sim.one_in(4) {
            true => format!("EVAL \"{text}\" 2 {from} {to} {to} {idle_loops}"),
            false => format!("EVAL \"{text}\" 1 {from} {to} {idle_loops}"),
        }
    }

    async fn pay(&self, sim: &Sim, connection: &mut Connection) -> Outcome {
        let payments: Vec<_> = (0..depth(sim)).map(|_| self.payment(sim)).collect();
        let mut replies = Vec::new();
        if sim.one_in(4) {
            replies.extend_from_slice(connection.transact(&payments).await?.items());
        } else {
            payments.iter().for_each(|line| connection.send(line));
            for _ in &payments {
                replies.push(connection.read().await?);
            }
        }
        assert!(replies.iter().all(|coins| coins.integer() > 0));
        Ok(())
    }

    async fn add_up(&self, _: &Sim, connection: &mut Connection) -> Outcome {
        let keys = self.accounts.concat().join(" ");
        let sum = connection
            .call(format!("EVAL_RO \"{SUM}\" 0 {keys}"))
            .await?;
        assert_eq!(sum.integer(), 0, "not atomic: a script shows in part");
        Ok(())
    }
}

impl Workload for Scripts {
    fn start(self: Rc<Self>, sim: &Sim, rounds: usize) -> Vec<TaskId> {
        let client = |index| match index {
            0 => repeat(sim, "script auditor", &self, rounds, Self::add_up),
            _ => repeat(sim, "script payer", &self, rounds, Self::pay),
        };
        (0..sim.pick(2..5)).map(client).collect()
    }

    fn audit(&self, data: &Dump, _: u64) {
        let balance = |[paid, coins]: &[String; 2]| {
            let paid = data.value(paid).map_or("0", Reply::text);
            paid.parse::<i64>().unwrap() + data.items(coins).len() as i64
        };
        let sum: i64 = self.accounts.iter().map(balance).sum();
        assert_eq!(sum, 0, "not atomic: a script has survived in part");
    }
}
