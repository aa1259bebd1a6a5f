//! The faults. Each strikes while input flows, and leaves the deployment at its full size.

use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use super::agents::Mishap;
use super::deployment::Deployment;
use super::feed::{Feed, Way};
use crate::state::newest_checkpoint;
use crate::support::eventually;
use crate::support::kafka::{SESSION, broker};

pub const HOUR: i64 = 60;
/// The real time in which a simulated minute is sent.
const PACE: Duration = Duration::from_millis(400);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Terminate,
    /// SIGSTOP until the others have its partitions, then SIGCONT.
    Freeze,
    /// To one replica, three, and two.
    Scale,
    BrokerRestart,
    /// A replica dies during it, so that its partitions cannot be loaded either.
    StoreOutage,
    FullDisk,
    DamagedCheckpoint,
    /// Nothing runs while an hour of input comes.
    Backlog,
    /// A node's agent falls behind, and stays so during the faults that follow.
    Lag,
    Resend,
    Storm,
}

impl Fault {
    /// How many simulated minutes are sent meanwhile.
    pub fn minutes(self) -> i64 {
        match self {
            Self::Backlog => HOUR,
            Self::Lag | Self::Resend | Self::Storm => 2,
            Self::Kill | Self::Terminate | Self::DamagedCheckpoint => 3,
            _ => 8,
        }
    }

    pub fn inflict(self, deployment: &mut Deployment, feed: &mut Feed, random: &mut fastrand::Rng) {
        let victim = random.usize(..deployment.full_size());
        if ![Self::Backlog, Self::FullDisk].contains(&self) {
            feed.release(self.minutes(), PACE);
            sleep(PACE.mul_f64(2.0 * random.f64()));
        }
        match self {
            // Most lags end while their steps are open to revision.
            Self::Lag => feed.suffer(Mishap::Lag(if random.u8(..4) > 0 { 25 } else { 2 * HOUR })),
            Self::Resend => feed.suffer(Mishap::Resend),
            Self::Storm => feed.suffer(Mishap::Storm),
            Self::Kill => deployment.kill(victim),
            Self::Terminate => deployment.terminate(victim),
            Self::Freeze => deployment.freeze(victim, SESSION),
            Self::Scale => {
                for size in [1, 3, 2] {
                    deployment.scale_to(size);
                    deployment.settle();
                }
            }
            Self::BrokerRestart => broker().restart(),
            Self::StoreOutage => {
                let bucket = deployment.bucket.take().unwrap();
                bucket.outage(|| {
                    deployment.kill(victim);
                    sleep(SESSION + Duration::from_secs(1));
                });
                deployment.bucket = Some(bucket);
            }
            Self::FullDisk => {
                let path = deployment.state().with_file_name("ballast");
                let mut ballast = std::fs::File::create(&path).unwrap();
                let mut fill = || while ballast.write_all(&[0; 4096]).is_ok() {};
                let refused_before = deployment.total("sigtag_journal_failures_total");
                fill();
                feed.release(self.minutes(), PACE);
                // A checkpoint gives room back, whether it fails or not.
                eventually("the journal to be refused", || {
                    fill();
                    (deployment.total("sigtag_journal_failures_total") > refused_before).then_some(())
                });
                sleep(PACE);
                if random.bool() {
                    deployment.kill(victim);
                }
                drop(ballast);
                std::fs::remove_file(path).unwrap();
            }
            Self::DamagedCheckpoint => {
                eventually("a checkpoint", || deployment.state().join("checkpoints/0000").exists().then_some(()));
                deployment.terminate(victim);
                let name = random.choice(["index", "00000.part", "00001.part"]).unwrap();
                let file = std::fs::File::options().write(true).open(newest_checkpoint(&deployment.state()).join(name));
                file.and_then(|file| file.set_len(random.u64(..file.metadata()?.len()))).unwrap();
                deployment.scale_to(1);
                assert_eq!(deployment.total("sigtag_checkpoint_fallbacks_total"), 1.0);
            }
            Self::Backlog => {
                (0..deployment.full_size()).for_each(|_| deployment.kill(0));
                feed.release(HOUR, Duration::ZERO);
                feed.wait(Way::Topics);
            }
        }
        deployment.scale_to(deployment.full_size());
    }
}
