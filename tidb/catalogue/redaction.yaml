redaction:
  tidb:
    words: >-
      autocommit autoid backoffer backupmeta bdr bindinfo binlog binlogformat binloginfo br brie canal cdc changefeed
      clinic confchange confver cop copr coprocessor cte datasink ddl distsql dm dmctl dml drainer dumpling eraftpb
      errorpb etcd etcdserver etcdserverpb flashback flushlogs gcworker groupconcat grpcio gtid gtidexecuted gtidmode
      gtidnext gtidnextlist gtidpurged hibernated idttl infoschema inl innodb jet jobmaster kvclient kvdb kvproto
      kvrpcpb learner lightning localreader maxjoinsize mcs mdl memcomparable memdb memtable memtables metakv metapb
      mocktikv mpp mvcc mydumper mysql mysqladmin mysqld mysqldump ndb ndv pd pdpb pingcap pitr prewrite prewritten
      puller pump raft raftcluster raftdb rafthttp raftkv raftlog raftpb raftstore rawkv readpool reorg resolvedts
      rocksdb rockskv rowid ru runaway sarama schedulerv sctx sessionctx sqlbigselects sqlexec sqllogbin sqllogupdate
      sqlmode sst stmtctx stmtsummary subcompaction syncer syncpoint sysvar tablecodec terror ti ticdc tidb tiflash
      tiflow tikv tikvpb tipb tiproxy titan tiup topsql tso unistore unsaferecovery upgradestep waitapply yatp
    ids: >-
      ts tso store region peer leader learner voter follower term logterm vote epoch ver txn safepoint checkpoint keyspace snap
      snapshot operator capture tidb tikv pd tiflash ticdc tiproxy meta commit applied ttl
    names: changefeed keyspace namespace capture cf collation charset plugin
    values: handle primary secondaries mvcc
    units: regions stores peers committed sst raftlog
    # Only the messages whose values have no quotes or label of their own, or that go on to say more after a value.
    templates:
      - item {value} is not in enum
      - item {value} is not in Set
      - not in enum {value}
      - not in set {value}
      - number {value} overflow enum
      - number {value} for Set
      - constant {value} overflows
      - Duplicate entry {value} for key {name}
      - Duplicate entry {value}
      - for value {value}
      - wrong partition {value}
      - lower value {value}
      - Percentage value {value} is out of
      - has the value {value}
      - invalid value {value}
      - Invalid argument {value} for
      - "Invalid JSON text: {value}"
      - "time format: {value}"
      - cannot convert {value}(type
      - cannot convert {value} to
      - can't convert {value} to
      - convert {value} to decimal
      - when converting {value}
      - cut by GROUPCONCAT({value}
      - cut by GROUP_CONCAT({value}
      - safe to retry {value}
      - key - {value}
      - "expr:{value} is not constant"
      - near "{value}
      - near '{value}
      - user '{value}'@
      - User {value} already
      - User {value} does not exist
      - user {value} unauthorized
      - is not granted to {value}
      - column value {value}
      - unsupported datum {value}
      - Constant expression {value}
      - identifier, got {value}
      - "hexadecimal format: {value}"
      - "invalid message format, {value}"
      - hexadecimal format {value}
      - bit type format {value}
      - "invalid char from: {value}"
      - parsing {value} will
      - no asterisk, found {value}
      - failed value is {value}, error is
      - pb expression is {value}
      - "MatchIdentity: {value}"
      - USER failed for {value}
      - ROLE failed for {value}
      - commit key {value} with commit_ts
      # A string without its quotes, or in the wrong ones, is taken for a column. No table has that name.
      - Unknown column {value} in '
      - Unknown column {value}
      # A key is printed decoded, in hexadecimal and as the transaction's primary, and then comes the reason.
      - indexValues={value}, reason=
      - handle={value}, reason=
      - "primary_lock: {value} lock_version"
      - "key: {value}, assertion:"
      - "index-handle:{value}"
      - "compare err:{value}"
      # These only look as if they held a value.
      - "row: a foreign key"
      - "size of data is "
      - "ranges: Split"
      - "PD failed, id: "
      - in 'field list'
      - in 'where clause'
      - in 'on clause'
      - in 'order clause'
      - in 'having clause'
      - in 'group statement'
