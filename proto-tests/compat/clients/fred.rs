use fred::prelude::*;
use levee::sandbox::PATIENCE;

use super::{Mode, check_everywhere};

async fn exercise(config: Config) -> Result<(), Error> {
    let client = Builder::from_config(config).build()?;
    client.init().await?;
    assert_eq!(client.get::<String, _>("product:1").await?, "kettle");

    let pipeline = client.pipeline();
    for (key, amount) in [("a", 1), ("b", 2), ("a", 3)] {
        pipeline.incr_by::<(), _>(key, amount).await?;
    }
    assert_eq!(pipeline.all::<Vec<i64>>().await?, [1, 2, 4]);

    let transaction = client.multi();
    transaction.incr::<(), _>("a").await?;
    transaction.get::<(), _>("a").await?;
    assert_eq!(transaction.exec::<Vec<i64>>(true).await?, [5, 5]);

    let subscriber = client.clone_new();
    subscriber.init().await?;
    let mut messages = subscriber.message_rx();
    subscriber.subscribe("news").await?;
    // It does not wait for the subscription to be confirmed.
    while client.publish::<i64, _, _>("news", "hello").await? == 0 {}
    assert_eq!(messages.recv().await.unwrap().value, "hello".into());
    Ok(())
}

#[test]
fn fred() {
    check_everywhere(|proxy, mode| {
        let config = match mode {
            Mode::Plain => Config::from_url_centralized(&proxy.url()),
            Mode::Cluster => Config::from_url_clustered(&proxy.url()),
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let in_time = async {
            tokio::time::timeout(PATIENCE, exercise(config?))
                .await
                .unwrap()
        };
        runtime.unwrap().block_on(in_time).unwrap();
    });
}
