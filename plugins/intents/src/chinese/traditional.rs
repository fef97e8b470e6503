//! Traditional characters, as far as the lexicon has their simplified forms.

/// Each is followed by its simplified form, in the order of Unicode. The pairs are OpenCC's.
const PAIRS: &str = "\
    丟丢並并乾干併并來来侷局係系倆俩個个們们備备傳传儘尽優优兒儿內内兩两冊册別别刪删則则剛刚\
    創创劃划劇剧動动務务勞劳匯汇區区協协卽即厤历參参吶呐唄呗問问啓启啟启單单喲哟嗎吗嘍喽噹当\
    嚮向國国執执報报塊块壓压實实寫写將将專专對对導导屬属嵗岁師师帶带幫帮幹干幾几張张彆别彔录\
    彙汇後后徑径從从復复徵征愛爱應应戲戏戶户換换據据擬拟擴扩擼撸攝摄敎教敗败數数斷断於于時时\
    暫暂曆历曏向書书會会査查條条業业榦干構构標标樣样機机檔档檢检歲岁歷历歸归氣气決决沒没減减\
    測测準准滙汇滾滚潔洁潤润濾滤為为無无煩烦熱热爲为牀床狀状獨独現现環环異异當当發发盡尽盤盘\
    眞真碼码筆笔箇个節节範范簡简簽签籤签糾纠紀纪級级細细紹绍組组結结絡络給给統统經经綫线綱纲\
    網网緊紧線线編编緻致縮缩總总繫系纔才習习聞闻聯联聲声職职脩修腦脑腳脚與与舊旧萬万著着蔘参\
    薦荐處处號号蟲虫衕同裏里補补裝装裡里製制複复規规視视親亲訂订計计討讨託托記记設设註注詞词\
    詢询試试詩诗話话該该詳详誌志語语誤误說说説说誰谁調调請请論论講讲謝谢識识譜谱譯译議议讀读\
    變变讓让費费貼贴賀贺賬账賽赛趕赶軟软較较載载輯辑輸输轉转辦办辭辞迴回這这週周進进遊游運运\
    過过達达遞递適适遲迟選选還还邊边邏逻郵邮釋释針针鈎钩鈕钮鈡钟鉤钩銀银銷销錄录錯错録录錶表\
    鍵键鍼针鍾钟鏡镜鐘钟長长門门閉闭開开間间閤合闆板關关陽阳隨随隻只雞鸡難难電电韆千頁页項项\
    順顺預预領领頭头頻频題题類类飾饰養养餵喂馬马駕驾體体髮发鷄鸡麪面麫面麵面麼么麽么點点齣出";
const CHARACTER_BYTES: usize = 3;

/// Every character keeps its place in bytes.
pub fn simplified(text: &str) -> String {
    let (pairs, _) = PAIRS.as_bytes().as_chunks::<{ 2 * CHARACTER_BYTES }>();
    let simple = |c: char| {
        let mut bytes = [0; 4];
        let bytes = c.encode_utf8(&mut bytes).as_bytes();
        let at = pairs.binary_search_by(|pair| pair[..CHARACTER_BYTES].cmp(bytes)).ok()?;
        PAIRS[(2 * at + 1) * CHARACTER_BYTES..].chars().next()
    };
    text.chars().map(|c| simple(c).unwrap_or(c)).collect()
}
