//! Interest management: which key each record is under, and what audience each key has. Nothing here knows the record's
//! type.
//!
//! The fanout knows only keys and their audiences, so every way to say who sees a record comes down to a key:
//!
//! | The record is | Its key | The key's audience |
//! |---|---|---|
//! | keyed or routed | the game's | what the game gives it |
//! | in areas or a cell | one for each [`Region`] | those groups |
//! | on an exact grid | its own | the clients that are near enough |
//! | following another | one for each leader | that of the leader's key |
//! | riding on another | its own | those of its own key or place who also see its parent |

mod exact;
mod place;
mod placement;
mod viewpoints;
mod watchlist;

pub use place::Place;
pub(crate) use placement::{Placement, Site};
pub(crate) use watchlist::{Touched, Watchlist};

use super::fanout::Fanout;
use super::key_table::KeyTable;
use crate::groups::{Groups, Region};
use crate::ids::{KeyIndex, Row};
use crate::pipe::Subject;
use crate::shrink::Shrink;
use crate::{Cause, Recipients, To};
use foldhash::HashMap;
use lync_codec::__private::Target;
use lync_codec::ClientId;

/// The name of a key that Lync makes, and forgets as soon as no record is under it.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Scope {
    Region(Region),
    Exact(Row),
    /// A record, while it rides on this parent.
    Rider(Row, Target),
    FollowersOf(Target),
    /// Those that have been removed since the last flush. A last message about one reaches the viewers of its leader,
    /// even if that has been removed with it.
    RemovedFollowersOf(Target),
}

/// What a follower goes back under. It keeps only the name of a region, since others can see the region's key, and
/// whether that key exists affects the numbers of their pages.
enum OwnKey {
    Held(KeyIndex),
    Region(Region),
}

/// An audience that is the viewers of something else.
#[derive(Clone)]
pub(crate) struct DerivedAudience {
    pub subject: Subject,
    /// Names the clients that are in or out whatever the subject's audience says.
    pub exceptions: To,
    /// How many derived audiences in a row it took to work this one out.
    depth: usize,
}

pub(crate) struct Interest {
    pub fanout: Fanout,
    pub groups: Groups,
    pub watchlist: Watchlist,
    /// Whether a flush has more to do for this set than publish and serve it. It stays on once it is on.
    pub needs_settling: bool,
    scopes: KeyTable<Scope>,
    /// The key that each follower goes back to when it stops following.
    own_keys: HashMap<Row, OwnKey>,
    derived: HashMap<KeyIndex, DerivedAudience>,
    /// The keys whose derived audience has been given since the last flush, and is still to be worked out.
    pub newly_derived: Vec<KeyIndex>,
    /// The derived keys that end with this flush.
    retired: Vec<KeyIndex>,
}

impl Interest {
    pub fn shrink(&mut self, records: usize) {
        self.fanout.shrink(records);
        self.own_keys.shrink(0);
        self.derived.shrink(0);
        self.newly_derived.shrink(records);
        self.retired.shrink(records);
    }

    pub fn new(fanout: Fanout) -> Self {
        Self {
            fanout,
            groups: Groups::default(),
            watchlist: Watchlist::default(),
            needs_settling: false,
            scopes: KeyTable::new(),
            own_keys: HashMap::default(),
            derived: HashMap::default(),
            newly_derived: Vec::new(),
            retired: Vec::new(),
        }
    }

    /// The key that a record is under when it follows no other, unless it is a follower that goes back to a region.
    pub fn own_key(&self, row: Row) -> Option<KeyIndex> {
        match self.own_keys.get(&row) {
            Some(&OwnKey::Held(key)) => Some(key),
            Some(OwnKey::Region(_)) => None,
            None => Some(self.fanout.key(row)),
        }
    }

    #[inline]
    pub fn set_own_key(&mut self, row: Row, key: KeyIndex) {
        if self.own_keys.contains_key(&row) { self.keep_own_key(row, key) } else { self.route(row, key) }
    }

    fn keep_own_key(&mut self, row: Row, key: KeyIndex) {
        let own = match self.scopes.name(key) {
            Some(Scope::Region(region)) => OwnKey::Region(region.clone()),
            _ => {
                self.fanout.keys().hold(key);
                OwnKey::Held(key)
            }
        };
        if let Some(OwnKey::Held(before)) = self.own_keys.insert(row, own) {
            self.fanout.keys().release(before);
        }
    }

    #[inline]
    fn route(&mut self, row: Row, key: KeyIndex) {
        self.watchlist.moved(row, self.fanout.key(row), key);
        self.fanout.route(row, key);
    }

    /// Gives a record the viewers of `leader`, or with `None` those of its own key again.
    pub fn follow(&mut self, row: Row, leader: Option<Target>) {
        let Some(leader) = leader else {
            match self.own_keys.remove(&row) {
                Some(OwnKey::Held(key)) => {
                    self.route(row, key);
                    self.fanout.keys().release(key);
                }
                Some(OwnKey::Region(region)) => {
                    let key = self.key_of_region(region);
                    self.route(row, key);
                }
                None => {}
            }
            return;
        };
        if !self.own_keys.contains_key(&row) {
            self.keep_own_key(row, self.fanout.key(row));
        }
        let key = self.key_of_followers(Scope::FollowersOf(leader), leader);
        self.route(row, key);
    }

    /// Gives a rider a key of its own, whose audience the flush works out, or with `None` takes that away.
    pub fn ride(&mut self, row: Row, parent: Option<Target>) {
        let Some(parent) = parent else { return self.follow(row, None) };
        let before = self.fanout.key(row);
        // A new rider may be removed before the flush has looked at who sees its parent.
        let audience =
            if self.fanout.is_published(row) { self.fanout.audience(Some(before)).clone() } else { To::Nobody };
        if !self.own_keys.contains_key(&row) {
            self.keep_own_key(row, before);
        }
        let key = self.scopes.intern(Scope::Rider(row, parent), || self.fanout.new_transient_key());
        self.assign(key, audience);
        self.route(row, key);
    }

    /// The audience of the key or the place that a rider goes back to.
    #[cfg(feature = "game")]
    pub fn own_audience(&self, row: Row) -> To {
        match self.own_keys.get(&row) {
            Some(OwnKey::Region(region)) => region.groups().into(),
            _ => self.fanout.audience(self.own_key(row)).clone(),
        }
    }

    fn key_of_followers(&mut self, scope: Scope, leader: Target) -> KeyIndex {
        self.scopes.intern(scope, || {
            let key = self.fanout.new_transient_key();
            self.derived
                .insert(key, DerivedAudience { subject: Subject::Record(leader), exceptions: To::All, depth: 0 });
            self.newly_derived.push(key);
            key
        })
    }

    pub fn holds_removed_followers(&self, key: KeyIndex) -> bool {
        matches!(self.scopes.name(key), Some(Scope::RemovedFollowersOf(_)))
    }

    pub fn remove(&mut self, row: Row, id: i64, cause: Cause) {
        self.watchlist.removed(row, self.fanout.key(row));
        if let Some(own) = self.own_keys.remove(&row) {
            if let OwnKey::Held(key) = own {
                self.fanout.keys().release(key);
            }
            if let Some(&Scope::FollowersOf(leader)) = self.scopes.name(self.fanout.key(row)) {
                let key = self.key_of_followers(Scope::RemovedFollowersOf(leader), leader);
                self.fanout.route(row, key);
            }
        }
        self.fanout.remove(row, id, cause);
    }

    /// Reports from now on whenever this record's viewers may have changed, or it is removed.
    pub fn watch(&mut self, row: Row, target: Target) {
        self.watchlist.insert(row, self.fanout.key(row), target);
    }

    /// Gives one of the game's keys its audience.
    pub fn set_audience(&mut self, key: KeyIndex, audience: Recipients) {
        self.stop_deriving(key);
        let Recipients { to, subject } = audience;
        let Some(subject) = subject else { return self.assign(key, to) };
        // While the subject has no viewers, the key would pass for one that nobody can ever see, and be forgotten.
        self.fanout.keys().hold(key);
        self.derived.insert(key, DerivedAudience { subject, exceptions: to, depth: 0 });
        self.newly_derived.push(key);
        self.needs_settling = true;
    }

    /// Leaves one of the game's keys with the audience that it has now.
    pub fn stop_deriving(&mut self, key: KeyIndex) {
        if self.scopes.name(key).is_none() && self.derived.remove(&key).is_some() {
            self.fanout.keys().release(key);
        }
    }

    /// Ends one of the game's keys with this flush. A message can still reach its viewers, but no other key has them.
    pub fn retire(&mut self, key: KeyIndex) {
        if self.derived.contains_key(&key) {
            self.retired.push(key);
        }
        self.fanout.keys().make_transient(key);
        self.watchlist.audience_changed(key);
    }

    /// Every audience is final for this flush, so the retired keys can be left with theirs.
    pub fn settled(&mut self) {
        while let Some(key) = self.retired.pop() {
            self.stop_deriving(key);
        }
    }

    pub fn derived_audience(&self, key: KeyIndex) -> Option<&DerivedAudience> {
        self.derived.get(&key)
    }

    /// The audiences that derive from this one may cross the limit on depth, even if it has the same clients.
    pub fn set_depth(&mut self, key: KeyIndex, depth: usize) {
        if self.derived.get_mut(&key).is_some_and(|derived| std::mem::replace(&mut derived.depth, depth) != depth) {
            self.watchlist.audience_changed(key);
        }
    }

    /// Has whatever depends on a record's owner look at it again.
    pub fn touch(&mut self, row: Row) {
        self.watchlist.owner_changed(row, self.fanout.key(row));
    }

    pub fn assign(&mut self, key: KeyIndex, audience: To) {
        if self.fanout.keys().set_audience(key, audience) {
            self.watchlist.audience_changed(key);
        }
    }

    /// Puts one client in a key's audience, or out of it.
    #[inline]
    pub fn name(&mut self, key: KeyIndex, client: ClientId, is_in: bool) {
        if let Some(derived) = self.derived.get_mut(&key) {
            let membership = self.groups.lock();
            derived.exceptions.name(client, is_in);
            derived.exceptions.prune(membership.len(), |client| membership.has_client(client));
        }
        self.fanout.keys().name(key, client, is_in);
        self.watchlist.audience_changed(key);
    }

    /// Drops what is known of one of Lync's own keys, which the fanout has forgotten.
    pub fn forget(&mut self, key: KeyIndex) {
        self.scopes.forget(key);
        self.derived.remove(&key);
    }

    fn key_of_region(&mut self, region: Region) -> KeyIndex {
        self.scopes.intern(Scope::Region(region.clone()), || {
            let key = self.fanout.new_transient_key();
            self.fanout.keys().set_audience(key, region.groups().into());
            key
        })
    }

    fn exact_key(&mut self, row: Row) -> KeyIndex {
        self.scopes.intern(Scope::Exact(row), || self.fanout.new_transient_key())
    }

    fn is_exact(&self, row: Row) -> bool {
        matches!(self.own_key(row).and_then(|key| self.scopes.name(key)), Some(Scope::Exact(_)))
    }

    /// The region that a record's own key stands for, if it stands for one.
    fn region_of(&self, row: Row) -> Option<&Region> {
        if let Some(OwnKey::Region(region)) = self.own_keys.get(&row) {
            return Some(region);
        }
        match self.scopes.name(self.own_key(row)?)? {
            Scope::Region(region) => Some(region),
            Scope::Exact(_) | Scope::Rider(..) | Scope::FollowersOf(_) | Scope::RemovedFollowersOf(_) => None,
        }
    }
}
