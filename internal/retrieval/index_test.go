package retrieval

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func indexOf(texts ...string) *Index[int] {
	documents := make([]Document[int], len(texts))
	for i, text := range texts {
		documents[i] = Document[int]{Value: i, Text: text}
	}
	return New(documents)
}

func TestSearchFindsTheDocument(t *testing.T) {
	index := indexOf("Refunds are paid within a week", "差旅报销单的预审流程", "查询订单的物流状态", "listDirectory get_weather",
		"Возврат платежа", "ＶＰＮ access", "cash withdrawal")
	for query, want := range map[string]int{
		"REFUNDING": 0, "帮我报销差旅": 1, "我的订单到哪了": 2, "weather": 3, "directories": 3, "платежи": 4, "连vpn": 5, "cashwithdrawal": 6,
	} {
		if got := Values(index.Search(Query[int]{Text: query, Limit: 1})); !slices.Equal(got, []int{want}) {
			t.Errorf("%q found %v, want %d", query, got, want)
		}
	}
	for _, query := range []string{"", "?!", "zebra", "\xff"} {
		if got := index.Search(Query[int]{Text: query, Limit: 5}); len(got) > 0 {
			t.Errorf("%q found %v", query, got)
		}
	}
	if got := indexOf().Search(Query[int]{Text: "a", Vector: []float32{1}, Limit: 5}); len(got) > 0 {
		t.Errorf("an empty index found %v", got)
	}
}

func TestVectorsAreFusedWithWords(t *testing.T) {
	index := New([]Document[string]{
		{Value: "words", Text: "money back"},
		{Value: "meaning", Text: "refund", Meaning: MeaningOf([]float32{9, 0}, []float32{1, 0.1})},
		{Value: "both", Text: "money", Meaning: MeaningOf([]float32{1, 1})},
		{Value: "another model", Text: "other", Meaning: MeaningOf([]float32{1, 0, 0})},
	})
	got := Values(index.Search(Query[string]{Text: "money back", Vector: []float32{1, 0}, Limit: 9}))
	if want := []string{"both", "meaning", "words"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOneCloseExampleOutranksACloserMean(t *testing.T) {
	index := New([]Document[string]{
		{Value: "vague", Meaning: MeaningOf([]float32{-1, 0.8})},
		{Value: "exact", Meaning: MeaningOf([]float32{-1, 0}, []float32{0, 1})},
	})
	if got := Values(index.Search(Query[string]{Vector: []float32{-1, 0}, Limit: 9})); !slices.Equal(got, []string{"exact", "vague"}) {
		t.Errorf("got %v", got)
	}
}

func TestLimitAndFilterOnlyCutTheWholeRanking(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 0))
	vocabulary := strings.Fields("card bank lost stolen fee 报销 发票 transfer pending cash")
	text := func() (s string) {
		for range random.IntN(6) {
			s += vocabulary[random.IntN(len(vocabulary))] + " "
		}
		return s
	}
	texts := make([]string, 200)
	for i := range texts {
		texts[i] = text()
	}
	index := indexOf(texts...)
	for range 200 {
		query, limit := text(), 1+random.IntN(20)
		want := slices.DeleteFunc(Values(index.Search(Query[int]{Text: query, Limit: 999})), func(i int) bool { return i%3 != 0 })
		got := Values(index.Search(Query[int]{Text: query, Limit: limit, Filter: func(i int) bool { return i%3 == 0 }}))
		if want = want[:min(limit, len(want))]; !slices.Equal(got, want) {
			t.Fatalf("%q: got %v, want %v", query, got, want)
		}
	}
}
