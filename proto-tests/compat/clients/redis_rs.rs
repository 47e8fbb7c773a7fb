use levee::sandbox::PATIENCE;
use redis::cluster::{ClusterClient, cluster_pipe};
use redis::{Client, Commands, ConnectionLike, RedisResult};

use super::{Mode, check_everywhere};

fn exercise(connection: &mut impl ConnectionLike, url: &str) -> RedisResult<()> {
    assert_eq!(connection.get::<_, String>("product:1")?, "kettle");

    // Its cluster client has no blocking subscriber, so applications use a plain one.
    let mut subscriber = Client::open(url)?.get_connection()?;
    let mut subscriber = subscriber.as_pubsub();
    subscriber.set_read_timeout(Some(PATIENCE))?;
    subscriber.subscribe("news")?;
    assert_eq!(connection.publish::<_, _, i64>("news", "hello")?, 1);
    assert_eq!(subscriber.get_message()?.get_payload::<String>()?, "hello");
    Ok(())
}

fn plain(url: &str) -> RedisResult<()> {
    let mut connection = Client::open(url)?.get_connection()?;
    let mut pipeline = redis::pipe();
    pipeline.incr("a", 1).incr("b", 2).incr("a", 3);
    assert_eq!(pipeline.query::<[i64; 3]>(&mut connection)?, [1, 2, 4]);

    let doubled: [i64; 1] = redis::transaction(&mut connection, &["a"], |connection, queue| {
        let value: i64 = connection.get("a")?;
        queue.incr("a", value).query(connection)
    })?;
    assert_eq!(doubled, [8]);
    exercise(&mut connection, url)
}

fn cluster(url: &str) -> RedisResult<()> {
    let mut connection = ClusterClient::new([url])?.get_connection()?;
    let mut pipeline = cluster_pipe();
    pipeline.incr("a", 1).incr("b", 2).incr("a", 3);
    assert_eq!(pipeline.query::<[i64; 3]>(&mut connection)?, [1, 2, 4]);

    // `Pipeline::query` refuses a blocking cluster connection, which runs a packed transaction.
    let transaction = redis::pipe().atomic().incr("a", 4).get_packed_pipeline();
    let replies = connection.req_packed_commands(&transaction, 2, 1)?;
    assert_eq!(replies, [redis::Value::Array(vec![redis::Value::Int(8)])]);
    exercise(&mut connection, url)
}

#[test]
fn redis_rs() {
    check_everywhere(|proxy, mode| match mode {
        Mode::Plain => plain(&proxy.url()).unwrap(),
        Mode::Cluster => cluster(&proxy.url()).unwrap(),
    });
}
